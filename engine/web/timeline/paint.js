// Draws the rows that are in sight, and what lies over them.

import { roleOf } from "./describe.js";
import { paintLane, paintName } from "./paint-lane.js";
import { paintQueue } from "./paint-queue.js";
import { Pen } from "./pen.js";
import { indexAt, LANE_HEIGHT, pinned } from "./rows.js";
import { extent } from "./viewport.js";

/** @import { Gap, Lanes } from "./answers.js" */
/** @import { Scale } from "./axis.js" */
/** @import { Layout, Row } from "./rows.js" */

/** @param {Pen} pen @param {Scale} scale @param {Gap[]} gaps */
function paintGaps(pen, scale, gaps) {
  /** Each kind has its own gap, and they are hatched as one. @type {number[][]} */
  const stretches = [];
  for (const { start, end } of gaps.toSorted((a, b) => a.start - b.start)) {
    const [left, right] = [
      Math.max(scale.x(start), scale.left),
      Math.min(scale.x(end ?? extent().last), scale.right) + 2,
    ];
    const last = stretches.at(-1);
    if (last && left <= last[1]) last[1] = Math.max(last[1], right);
    else if (right > left) stretches.push([left, right]);
  }
  for (const [left, right] of stretches) {
    const stripes = new Path2D();
    for (let x = left - pen.height; x < right; x += 8) {
      stripes.moveTo(x, pen.height);
      stripes.lineTo(x + pen.height, 0);
    }
    pen.between(left, right, () => pen.shape(stripes, { stroke: "muted" }));
    for (const x of [left, right - 1]) pen.box("muted", x, 0, 1, pen.height);
  }
}

/** What is outside the log, or is still being read, must not look like a time when nothing ran. @param {Pen} pen @param {Scale} scale @param {Lanes} answer */
function paintUnknown(pen, scale, { start, end }) {
  const { first, last } = extent();
  /** @type {[number, number, string][]} */
  const stretches = [
    [scale.from, first, "Before the log"],
    [first, start, "Reading the log…"],
    [end, last, "Reading the log…"],
    [last, scale.to, "After the log"],
  ];
  for (const [from, to, text] of stretches) {
    const left = Math.max(scale.x(from), scale.left);
    const width = Math.min(scale.x(to), scale.right) - left;
    if (width > 6) pen.box("grid", left + 3, 0, width - 6, pen.height);
    if (width > 130) pen.text(text, "muted", left + (width - pen.measure(text, "12px")) / 2, pen.height / 2);
  }
}

/**
 * @param {HTMLCanvasElement} canvas @param {Scale} scale @param {Lanes | null} answer @param {Layout} layout @param {number} scroll
 * @param {{ chosen?: string, hovered?: string, ringed?: string }} ids Of the rows that stand out.
 * @returns {Row[]} Those that it drew.
 */
export function paintRows(canvas, scale, answer, { rows }, scroll, { chosen, hovered, ringed }) {
  const pen = new Pen(canvas);
  const inSight = rows.slice(indexAt(rows, scroll), indexAt(rows, scroll + pen.height) + 1);
  const lanes = inSight.filter((row) => row.lane !== undefined);
  for (const { id, lane, top } of lanes) {
    const backdrop = id === chosen ? "chosen" : id === hovered && "raised";
    if (backdrop) pen.box(backdrop, 0, top - scroll, pen.width, LANE_HEIGHT);
    paintName(pen, scale, lane, top - scroll, id === chosen, id === chosen ? undefined : roleOf(lane));
  }
  for (const { time } of scale.ticks) pen.box("grid", scale.x(time), 0, 1, pen.height);
  const { last } = extent();
  for (const { lane, top } of lanes) paintLane(pen, scale, lane, top - scroll, last);
  const stuck = pinned(rows, scroll);
  const place = (/** @type {Row} */ row) => (row === stuck?.row ? stuck.y : row.top - scroll);
  const headers = stuck ? new Set([stuck.row, ...inSight.filter((row) => row.lane === undefined)]) : [];
  if (answer) {
    for (const row of headers) paintQueue(pen, scale, row, place(row), answer);
    paintUnknown(pen, scale, answer);
    pen.faintly(0.45, () => paintGaps(pen, scale, answer.gaps));
  }
  pen.box("line", scale.names - 1, 0, 1, pen.height);
  const painted = [...lanes, ...headers];
  const focused = painted.find((row) => row.id === ringed);
  if (!focused) return painted;
  const ring = new Path2D(`M1 ${place(focused) + 1}H${pen.width - 1}v${focused.height - 2}H1z`);
  pen.shape(ring, { stroke: "accent", width: 2 });
  return painted;
}
