// The time axis, and the scale between time and pixels.

import { clamp, clock, day } from "./format.js";
import { Pen } from "./pen.js";
import { state } from "./state.js";
import { visible } from "./viewport.js";

const DAY = 86400e3;
const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1e3, 60e3].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12].map((hours) => hours * 3600e3),
  ...[1, 2, 7, 14, 28, 91].map((days) => days * DAY),
];
const TICK_SPACE = 84;

/** `left` is the width of the names, where the plot begins. */
export function scaleFor(width) {
  const [from, to] = visible();
  const left = Math.round(clamp(width * 0.25, 165, 280));
  const perPixel = (to - from) / Math.max(1, width - left);
  const step = STEPS.find((each) => each >= TICK_SPACE * perPixel) ?? 365 * DAY * Math.ceil((TICK_SPACE * perPixel) / (365 * DAY));
  const ticks = [];
  for (let time = Math.ceil(from / step) * step; time <= to; time += step) ticks.push(time);
  return {
    from, to, left, width, perPixel, step, ticks,
    x: (time) => clamp(Math.round(left + (time - from) / perPixel), left - 20, width + 20),
    time: (x) => from + (x - left) * perPixel,
  };
}

function label(time, step) {
  if (step >= DAY || time % DAY === 0) return day(time);
  return step >= 60e3 ? clock(time).slice(0, 5) : clock(time, step >= 1000 ? 0 : step >= 100 ? 1 : 3);
}

/** Labels that would lie under the cursor's own, between the two `covered` positions, are left out. */
export function paintAxis(canvas, scale, covered) {
  const pen = new Pen(canvas);
  pen.text(`${day(Math.max(scale.from, state.timeline.firstTime))} UTC`, "muted", 12, 14, "11px");
  for (const time of scale.ticks) {
    const [x, text] = [scale.x(time), label(time, scale.step)];
    const end = x + 5 + pen.measure(text, "11px");
    pen.box("line", x, 8, 1, pen.height);
    if (end < pen.width && (end < covered[0] || x > covered[1])) pen.text(text, "muted", x + 5, 14, "11px");
  }
  pen.box("line", scale.left - 1, 0, 1, pen.height);
  pen.box("line", 0, pen.height - 1, pen.width, 1);
}
