// Draws the rows that are in sight.

import { duration, number, parseTime } from "./format.js";
import { Pen } from "./pen.js";
import { indexAt, LANE_HEIGHT, laneId, pinned, QUEUE_HEIGHT } from "./rows.js";
import { isCut, reading } from "./series.js";
import { cursorTime, state } from "./state.js";

const AT_REST = new Set(["done", "failed", "idle"]); // These last until deletion, so they are drawn quietly.
const BAR = 15;
const SMALL = "10.5px";

function paintSegment(pen, scale, segment, y, marks) {
  const { start, end, state: name, tone } = segment;
  const x = Math.max(scale.x(start), scale.left - 3);
  const width = Math.max(scale.x(end) - x, 2);
  const middle = y + BAR / 2 + 0.5;
  const room = Math.min(width, ...marks.filter((mark) => mark > x + 3).map((mark) => mark - x - 2));
  const fits = (text) => room > 24 && pen.measure(text, SMALL) + 14 < room;
  if (AT_REST.has(tone)) {
    pen.box(tone, x, y + 2, Math.min(3, width), BAR - 4);
    const used = fits(name) ? pen.text(name, tone === "failed" ? tone : "muted", x + 8, middle, SMALL) + 13 : 0;
    return pen.box(tone, x + used, y + 7, width - used, tone === "failed" ? 2 : 1);
  }
  pen.box(tone, x, y, width > 3 ? width - 1 : width, BAR, 2);
  const text = room > 24 && [`${name}  ${duration((end - start) / 1000)}${isCut(segment) ? "+" : ""}`, name].find(fits);
  if (text) pen.text(text, `on-${tone}`, x + 8, middle, SMALL);
}

function paintMark(pen, x, y, what) {
  const path = new Path2D(what === "preemption" ? `M${x - 5.5} ${y - 7}h11l-5.5 11z` : "");
  if (what === "preemption") return pen.shape(path, { stroke: "surface", width: 2.5, fill: "ink" });
  path.arc(x, y, 4, 0, 2 * Math.PI);
  pen.shape(path, { stroke: "surface", width: 4, fill: "surface" });
  pen.shape(path, { stroke: "ink", width: 2 });
}

function paintLane(pen, scale, { id, lane }, y) {
  const marks = lane.marks.map(({ t }) => scale.x(t));
  for (const segment of lane.segments) {
    if (segment.end >= scale.from && segment.start <= scale.to) paintSegment(pen, scale, segment, y + 3, marks);
  }
  // A job runs on while the replacements of its evicted pods wait, so no segment shows that wait.
  for (const wait of id === state.select ? state.why?.waits.filter(({ partial }) => partial) ?? [] : []) {
    const from = parseTime(wait.from);
    pen.box("waiting", scale.x(from), y + BAR, scale.x(from + wait.seconds * 1000) - scale.x(from), 4);
  }
  for (const { t, what } of lane.marks) paintMark(pen, scale.x(t), y + LANE_HEIGHT / 2, what);
}

function paintName(pen, scale, { id, lane }, y, role) {
  const middle = y + LANE_HEIGHT / 2 + 0.5;
  let room = scale.left - 34;
  if (role && room > 150) {
    const width = pen.measure(role, "10px") + 10;
    pen.box("chosen", scale.left - width - 6, y + 3, width, BAR, 4);
    pen.text(role, "accent", scale.left - width - 1, middle, "10px");
    room -= width + 2;
  }
  const font = id === state.select ? "600 12px" : "12px";
  const cut = pen.measure(lane.key, font) <= room ? lane.key.indexOf("/") + 1 : 0;
  const used = pen.text(lane.key.slice(0, cut), "muted", 26, middle, font);
  pen.text(lane.key.slice(cut), "ink", 26 + used, middle, font, cut ? Infinity : room);
}

/** Calls `each` with the left, the right and the value of the steps that are in sight. */
function steps(scale, points, each) {
  points.forEach(([time, value], index) => {
    const end = points[index + 1]?.[0] ?? state.timeline.end;
    if (end >= scale.from && time <= scale.to && value !== null) each(scale.x(time), scale.x(end), value);
  });
}

function paintChart(pen, scale, queue, resource, y) {
  const { used = [], quota = [] } = queue.resources[resource] ?? {};
  const most = Math.max(...[...used, ...quota].map(([, value]) => value)) || 1;
  const floor = y + QUEUE_HEIGHT - 13;
  const level = (value) => Math.round(floor - (value / most) * (QUEUE_HEIGHT - 19));
  const [use, limit] = [new Path2D(), new Path2D()];
  let before = 0;
  steps(scale, used, (left, right, value) => {
    pen.box("area", left, level(value), right - left, floor - level(value));
    use.moveTo(left, level(before));
    use.lineTo(left, level(value));
    if (value) use.lineTo(right, level(value));
    before = value;
  });
  steps(scale, quota, (left, right, value) => {
    limit.moveTo(left, level(value) - 0.5);
    limit.lineTo(right, level(value) - 0.5);
  });
  pen.shape(use, { stroke: "accent", width: 1.25 });
  pen.shape(limit, { stroke: "ink", dash: [4, 3] });
  const longest = Math.max(...queue.waiting.map(([, count]) => count));
  steps(scale, queue.waiting, (left, right, count) => {
    if (!count) return;
    pen.context.globalAlpha = 0.18 + (0.3 * count) / longest;
    pen.box("waiting", left, floor + 1, Math.max(right - left, 1), 11);
    pen.context.globalAlpha = 1;
    const x = Math.max(left, scale.left) + 4;
    const text = right - x > 8 && [`${count} waiting`, `${count}`].find((each) => pen.measure(each, "9px") < right - x - 2);
    if (text) pen.text(text, "ink", x, floor + 7, "9px");
  });
}

function paintQueue(pen, scale, row, resource, y) {
  pen.box("raised", 0, y, pen.width, QUEUE_HEIGHT);
  pen.box("line", 0, y - 1, pen.width, 1);
  pen.box("grid", 0, y + QUEUE_HEIGHT - 1, pen.width, 1);
  pen.shape(new Path2D(row.folded ? `M13 ${y + 10}l4 4l-4 4` : `M11 ${y + 12}l4 4l4 -4`), { stroke: "muted", width: 1.5 });
  const count = number(row.count);
  const width = pen.text(row.name || "No queue", "ink", 26, y + 14, "600 12.5px", scale.left - 38 - pen.measure(count, "11px"));
  pen.text(count, "muted", 33 + width, y + 14.5, "11px");
  pen.text(reading(row.queue, resource, cursorTime()), "muted", 26, y + 31, "11px", scale.left - 32);
  if (row.queue) pen.clipped(scale.left, y, pen.width, QUEUE_HEIGHT, () => paintChart(pen, scale, row.queue, resource, y));
}

function paintGaps(pen, scale) {
  const stretches = []; // Each kind has its own gap, and they are hatched as one.
  for (const { start, end } of state.timeline.gaps.toSorted((a, b) => a.start - b.start)) {
    const [left, right] = [Math.max(scale.x(start), scale.left), scale.x(end ?? state.timeline.end) + 2];
    const last = stretches.at(-1);
    if (last && left <= last[1]) last[1] = Math.max(last[1], right);
    else if (right > left) stretches.push([left, right]);
  }
  pen.context.globalAlpha = 0.45;
  for (const [left, right] of stretches) {
    const stripes = new Path2D();
    for (let x = left - pen.height; x < right; x += 8) {
      stripes.moveTo(x, pen.height);
      stripes.lineTo(x + pen.height, 0);
    }
    pen.clipped(left, 0, right - left, pen.height, () => pen.shape(stripes, { stroke: "muted" }));
    for (const x of [left, right - 1]) pen.box("muted", x, 0, 1, pen.height);
  }
  pen.context.globalAlpha = 1;
}

/** The log outside the loaded window must not look like a time when nothing ran. */
function paintUnloaded(pen, scale) {
  const { firstTime, start, end, lastTime } = state.timeline;
  for (const [from, to] of [[firstTime, start], [end, lastTime]]) {
    const left = Math.max(scale.x(from), scale.left);
    const width = scale.x(to) - left;
    if (width > 0) pen.box("grid", left, 0, width, pen.height);
    if (width > 80) pen.text("Not loaded", "muted", left + width / 2 - 30, pen.height / 2);
  }
}

/** What other jobs were to the selected one. */
function roles() {
  const { waits = [], preemptions = [] } = state.why ?? {};
  return new Map([
    ...waits.flatMap(({ holders }) => holders).map((holder) => [laneId(holder), "holder"]),
    ...preemptions.filter(({ preemptor }) => preemptor).map(({ preemptor }) => [laneId(preemptor), "preemptor"]),
  ]);
}

export function paintRows(canvas, scale, { rows, resource }, scroll, hovered, ringed) {
  const pen = new Pen(canvas);
  const inSight = rows.slice(indexAt(rows, scroll), indexAt(rows, scroll + pen.height) + 1);
  const lanes = inSight.filter((row) => row.lane);
  const related = roles();
  for (const row of lanes) {
    const backdrop = row.id === state.select ? "chosen" : row.id === hovered && "raised";
    if (backdrop) pen.box(backdrop, 0, row.top - scroll, pen.width, LANE_HEIGHT);
    paintName(pen, scale, row, row.top - scroll, related.get(row.id));
  }
  pen.clipped(scale.left, 0, pen.width, pen.height, () => {
    for (const time of scale.ticks) pen.box("grid", scale.x(time), 0, 1, pen.height);
    for (const row of lanes) paintLane(pen, scale, row, row.top - scroll);
  });
  const top = pinned(rows, scroll);
  const place = (row) => (row === top.row ? top.y : row.top - scroll);
  const headers = top ? new Set([top.row, ...inSight.filter((row) => !row.lane)]) : [];
  for (const row of headers) paintQueue(pen, scale, row, resource, place(row));
  paintUnloaded(pen, scale);
  paintGaps(pen, scale);
  pen.box("line", scale.left - 1, 0, 1, pen.height);
  const focused = [...lanes, ...headers].find((row) => row.id === ringed);
  if (focused) pen.shape(new Path2D(`M1 ${place(focused) + 1}H${pen.width - 1}v${focused.height - 2}H1z`), { stroke: "accent", width: 2 });
}
