// The time axis, and the scale between time and pixels.

import { clamp } from "../core/format.js";
import { day, ticks } from "../core/time.js";
import { Pen } from "./pen.js";

/** @typedef {ReturnType<typeof scaleFor>} Scale */

const TICK_SPACE = 84;
const MARGIN = 8; // A mark at an end of the range stays whole.
const LINE = 14;

/** `names` is the width of the names. The range lies between `left` and `right`. @param {number} width @param {import("./viewport.js").Range} range */
export function scaleFor(width, { from, to }) {
  const names = Math.round(clamp(width * 0.27, Math.min(190, width * 0.4), 290));
  const [left, right] = [names + MARGIN, Math.max(names + MARGIN + 1, width - MARGIN)];
  const perPixel = (to - from) / (right - left);
  return {
    from,
    to,
    names,
    left,
    right,
    perPixel,
    ticks: ticks(from, to, Math.max(3, (right - left) / TICK_SPACE)),
    x: (/** @type {number} */ time) => Math.round(clamp(left + (time - from) / perPixel, left - 20, right + 20)),
    time: (/** @type {number} */ x) => from + (clamp(x, left, right) - left) * perPixel,
  };
}

/**
 * Labels that would lie under the cursor's own, between the two `covered` positions, are left out. An axis that is high
 * enough has a line for each.
 * @param {HTMLCanvasElement} canvas @param {Scale} scale @param {number[]} covered
 */
export function paintAxis(canvas, scale, covered) {
  const pen = new Pen(canvas);
  const [hasTwoLines, y] = [pen.height > 2 * LINE + 4, pen.height - (pen.height > 2 * LINE + 4 ? 9 : LINE)];
  const [first, last] = [day(scale.from), day(scale.to)];
  const days = [`${first} to ${last} UTC`, `${first} to ${last.slice(5)} UTC`, `${first} to ${last.slice(5)}`];
  const dates =
    first === last ? `${first} UTC` : (days.find((each) => pen.measure(each, "11px") < scale.names - 16) ?? days[2]);
  pen.text(dates, "muted", 12, y, "11px");
  let taken = 0;
  for (const { time, label } of scale.ticks) {
    const x = scale.x(time);
    const end = x + 5 + pen.measure(label, "11px");
    pen.box("line", x, y - 6, 1, pen.height);
    if (x < taken || end > pen.width || !(hasTwoLines || end < covered[0] || x > covered[1])) continue;
    pen.text(label, "muted", x + 4, y, "11px");
    taken = end;
  }
  pen.box("line", scale.names - 1, 0, 1, pen.height);
  pen.box("line", 0, pen.height - 1, pen.width, 1);
}
