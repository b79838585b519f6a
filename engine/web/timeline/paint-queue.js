// Draws a queue's header: its reading at the cursor, and the chart of its use, its quota and its backlog.

import { number, plural } from "../core/format.js";
import { charted } from "./data.js";
import { reading } from "./describe.js";
import { QUEUE_HEIGHT } from "./rows.js";

/** @import { Lanes, Queue, Steps } from "./answers.js" */
/** @import { Scale } from "./axis.js" */
/** @import { Pen } from "./pen.js" */
/** @import { Header } from "./rows.js" */

/** The steps that are in sight. @param {Scale} scale @param {Steps} points @param {number} last Where the series ends. */
const inSight = (scale, points, last) =>
  points.flatMap(([time, value], index) => {
    const end = points[index + 1]?.[0] ?? last;
    return end < scale.from || time > scale.to || value === null
      ? []
      : { left: scale.x(time), right: scale.x(end), value };
  });

/** @param {Pen} pen @param {Scale} scale @param {Queue} queue @param {string} resource @param {number} y @param {number} last */
function paintChart(pen, scale, queue, resource, y, last) {
  const series = Object.hasOwn(queue.resources, resource) ? queue.resources[resource] : { used: [], quota: [] };
  const [used, quota, waiting] = [series.used, series.quota, queue.waiting].map((each) => inSight(scale, each, last));
  const most = Math.max(0, ...[...used, ...quota].map(({ value }) => value)) || 1;
  const floor = y + QUEUE_HEIGHT - 13;
  const level = (/** @type {number} */ value) => Math.round(floor - (value / most) * (QUEUE_HEIGHT - 19));
  const [use, limit] = [new Path2D(), new Path2D()];
  let before = used[0]?.value ?? 0;
  for (const { left, right, value } of used) {
    pen.box("area", left, level(value), right - left, floor - level(value));
    use.moveTo(left, level(before));
    use.lineTo(left, level(value));
    if (value) use.lineTo(right, level(value));
    before = value;
  }
  for (const { left, right, value } of quota) {
    limit.moveTo(left, level(value) - 0.5);
    limit.lineTo(right, level(value) - 0.5);
  }
  pen.shape(use, { stroke: "accent", width: 1.25 });
  pen.shape(limit, { stroke: "ink", dash: [4, 3] });
  const longest = Math.max(...waiting.map(({ value }) => value));
  for (const { left, right, value } of waiting.filter((step) => step.value)) {
    pen.faintly(0.18 + (0.3 * value) / longest, () =>
      pen.box("waiting", left, floor + 1, Math.max(right - left, 1), 11),
    );
    const x = Math.max(left, scale.left) + 4;
    const room = Math.min(right, scale.right) - x - 2;
    const text = room > 6 && [`${value} waiting`, `${value}`].find((each) => pen.measure(each, "9px") < room);
    if (text) pen.text(text, "ink", x, floor + 7, "9px");
  }
}

/** @param {Pen} pen @param {Scale} scale @param {Header} row @param {number} y @param {Lanes} answer */
export function paintQueue(pen, scale, row, y, { end }) {
  pen.box("raised", 0, y, pen.width, QUEUE_HEIGHT);
  pen.box("line", 0, y - 1, pen.width, 1);
  pen.box("grid", 0, y + QUEUE_HEIGHT - 1, pen.width, 1);
  const isNarrow = scale.names < 190;
  const [x, parts] = [isNarrow ? 20 : 26, reading(row.name)];
  // A figure is never cut short, so a reading without room takes a second line.
  const lines = pen.measure(parts.join(" · "), "11px") < scale.names - x - 4 ? [parts.join(" · ")] : parts;
  const top = y + (lines.length > 1 ? 10 : 14);
  const arrow = row.isFolded ? `M${x - 13} ${top - 4}l4 4l-4 4` : `M${x - 15} ${top - 2}l4 4l4 -4`;
  if (row.count) pen.shape(new Path2D(arrow), { stroke: "muted", width: 1.5 });
  const below = row.queue?.children.length;
  const count = row.count || !below ? number(row.count) : isNarrow ? "" : plural(below, "queue");
  const room = scale.names - x - 12 - pen.measure(count, "11px");
  const width = pen.text(row.name || "No queue", "ink", x, top, "600 12.5px", room);
  pen.text(count, "muted", x + 7 + width, top + 0.5, "11px");
  if (lines.length > 1) lines.forEach((line, index) => pen.text(line, "muted", x, y + 24 + 12 * index, "10px"));
  else pen.text(lines[0] ?? "", "muted", x, y + 31, "11px");
  const { queue } = row;
  if (queue) pen.between(scale.left, scale.right, () => paintChart(pen, scale, queue, charted(), y, end));
}
