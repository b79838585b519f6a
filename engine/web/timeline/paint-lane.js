// Draws one lane: its name, its spans and its endings.

import { duration, SECOND } from "../core/time.js";
import { isCut } from "./describe.js";
import { shapeOf } from "../core/marks.js";
import { LANE_HEIGHT } from "./rows.js";

/** @import { Lane, Span } from "./answers.js" */
/** @import { Scale } from "./axis.js" */
/** @import { Pen } from "./pen.js" */

const BAR = 15;
const SHORT_BAR = 3;
const SMALL = "10.5px";

/** @param {Pen} pen @param {Scale} scale @param {Lane} lane @param {Span} span @param {number} y @param {number} last @param {number[]} marks */
function paintSpan(pen, scale, lane, span, y, last, marks) {
  const { start, end, what, short } = span;
  const x = Math.max(scale.x(start), scale.left);
  const width = Math.max(Math.min(scale.x(end ?? last), scale.right) - x, 2);
  const drawnWidth = width > 3 ? width - 1 : width;
  pen.box(short ? "running" : what, x, y, drawnWidth, BAR, 2);
  if (short) pen.box(what, x, y + BAR - SHORT_BAR, drawnWidth, SHORT_BAR + 2);
  // The label goes into the longest stretch that has no mark.
  const edges = [x, ...marks.filter((mark) => mark > x && mark < x + width), x + width];
  const [left, room] = edges
    .slice(1)
    .map((edge, index) => [edges[index], edge - edges[index]])
    .reduce((most, each) => (each[1] > most[1] ? each : most));
  if (room < 24) return;
  const length = `${duration(((end ?? last) - start) / SECOND)}${end === null || isCut(lane, span) ? "+" : ""}`;
  const [word, font] = short ? [`short of pods: ${what}`, "9.5px"] : [what, SMALL];
  const text = [`${word}  ${length}`, word].find((each) => pen.measure(each, font) + 14 < room);
  if (text) pen.text(text, pen.inkOn(short ? "running" : what), left + 8, y + (short ? 6 : BAR / 2 + 0.5), font);
}

/** @param {Pen} pen @param {Scale} scale @param {Lane} lane @param {number} y @param {number} last The log's end. */
export function paintLane(pen, scale, lane, y, last) {
  const endings = lane.endings.filter(({ time }) => time >= scale.from && time <= scale.to);
  const marks = endings.map(({ time }) => scale.x(time));
  const spans = lane.spans.filter(({ start, end }) => start <= scale.to && (end ?? last) >= scale.from);
  for (const span of spans) paintSpan(pen, scale, lane, span, y + 3, last, marks);
  const middle = y + LANE_HEIGHT / 2;
  endings.forEach(({ outcome }, index) => {
    const path = new Path2D();
    path.addPath(new Path2D(shapeOf(outcome)), { e: marks[index], f: middle });
    pen.shape(path, { stroke: "surface", width: 3, fill: outcome });
  });
  const final = endings.at(-1);
  if (!final || final !== lane.endings.at(-1) || lane.ended === null) return;
  const x = Math.max(scale.x(final.time), ...spans.map(({ end }) => scale.x(end ?? last))) + 10;
  if (x - scale.x(final.time) < 20 && x + pen.measure(final.outcome, SMALL) < pen.width)
    pen.text(final.outcome, "muted", x, middle + 0.5, SMALL);
}

/** @param {Pen} pen @param {Scale} scale @param {Lane} lane @param {number} y @param {boolean} isChosen @param {string} [role] */
export function paintName(pen, scale, { key }, y, isChosen, role) {
  const [middle, indent] = [y + LANE_HEIGHT / 2 + 0.5, scale.names < 190 ? 8 : 26];
  let room = scale.names - indent - 6;
  if (role) {
    const width = pen.measure(role, "9.5px") + 8;
    pen.box("chosen", scale.names - width - 4, y + 3, width, BAR, 4);
    pen.text(role, "accent", scale.names - width, middle, "9.5px");
    room -= width + 1;
  }
  const font = isChosen ? "600 12px" : "12px";
  const cut = key.indexOf("/") + 1;
  const [namespace, name] = [key.slice(0, cut), key.slice(cut)];
  const spare = room - pen.measure(name, font);
  const used =
    spare > 30 || spare >= pen.measure(namespace, font) ? pen.text(namespace, "muted", indent, middle, font, spare) : 0;
  pen.text(name, "ink", indent + used, middle, font, room - used);
}
