// A row at a time, in words: for the headers, the tooltip and the line that screen readers hear.

import { amount, number, plural, quantity } from "../core/format.js";
import { name } from "../core/links.js";
import { clock, day, duration, fromLog, SECOND, stamp } from "../core/time.js";
import { charted, GPUS, isInGap, readingOf } from "./data.js";
import { job } from "./selection.js";
import { extent } from "./viewport.js";

/** @import { Ending, Gap, Lane, Span } from "./answers.js" */
/** @import { Child } from "../core/dom.js" */
/** @import { Row } from "./rows.js" */

/** With its date, unless the whole log is of one day. @param {number} time */
export const when = (time, digits = 0) => (day(extent().first) === day(extent().last) ? clock : stamp)(time, digits);

/** Whether a span may have begun before the log shows it. @param {Lane} lane @param {Span} span */
export const isCut = (lane, span) => lane.found && span.start <= lane.spans[0].start;

/** A queue at the cursor, as in ["12 / 16 GPUs", "3 waiting"]. Empty while that is awaited. @param {string} queue */
export function reading(queue) {
  const [found, resource] = [readingOf(queue), charted()];
  if (!found || !resource) return [];
  const { used, quota } = Object.hasOwn(found.resources, resource)
    ? found.resources[resource]
    : { used: 0, quota: null };
  const whole = resource === GPUS ? plural(quota ?? used, "GPU") : quantity(resource, quota ?? used);
  return [
    quota === null ? whole : `${amount(resource, used)} / ${whole}`,
    `${number(found.waiting)} waiting${isInGap() ? " (gap)" : ""}`,
  ];
}

/** What another job was to the selected one. @param {Lane} lane */
export function roleOf({ key, created, ended }) {
  const { blockers = [], endings = [], preempted = [] } = job.answer?.why ?? {};
  const lived = (/** @type {string} */ from, /** @type {string | null} */ to) =>
    (ended ?? Infinity) >= fromLog(from) && created <= (to ? fromLog(to) : Infinity);
  if (endings.some(({ by, time }) => by === key && lived(time, time))) return "preemptor";
  if (preempted.some((victim) => victim.key === key && lived(victim.time, victim.time))) return "victim";
  const held = blockers.some(({ holders, from, to }) => holders.some((each) => each.key === key) && lived(from, to));
  return held ? "holder" : undefined;
}

/** @param {Ending} ending @returns {Child} */
const describeEnding = ({ outcome, by, time, seq }) => [
  outcome,
  by && [" by ", name(by)],
  ` at ${when(time, 3)} (record ${seq})`,
];

/** @param {Lane} lane @param {Span} span */
function describeSpan(lane, span) {
  const { what, short, start, end } = span;
  const length = `${isCut(lane, span) ? "at least " : ""}${duration(((end ?? extent().last) - start) / SECOND)}`;
  const subject = what === "running" ? what : `${short ? "short of pods" : "waiting"} (${what})`;
  if (end === null) return `${subject} for ${length} so far, since ${when(start)}`;
  return `${subject} for ${length}, ${when(start)} to ${day(start) === day(end) ? clock(end) : stamp(end)}`;
}

/** @param {Lane} lane @param {number} time @returns {Child[]} */
function describeLane(lane, time) {
  const spans = lane.spans.filter(({ start, end }) => start <= time && time < (end ?? Infinity));
  const [before, here] = [
    lane.endings.findLast((each) => each.time <= time),
    lane.endings.find((each) => each.time === time),
  ];
  const told = spans.map((span) => describeSpan(lane, span));
  if (here) return [describeEnding(here), ...told];
  if (told.length)
    return [...told, ...(before && spans.some(({ start }) => start <= before.time) ? [describeEnding(before)] : [])];
  if (time < lane.created) return [`${lane.found ? "first seen" : "created"} later, at ${when(lane.created)}`];
  return [before ? describeEnding(before) : "neither waiting nor running"];
}

/** A lane at a time, or a queue at the cursor. @param {Row} row @param {number | null} time @returns {Child[]} */
export function describe(row, time) {
  if (row.lane) return [name(row.lane.key), ...(time === null ? [] : describeLane(row.lane, time))];
  const now = reading(row.name).join(", ");
  return [
    row.name ? ["Queue ", name(row.name)] : "No queue",
    ...(now ? [`${now} at the cursor`] : []),
    `${plural(row.count, "job")} here${row.isFolded ? ", folded" : ""}`,
  ];
}

/** @param {Gap[]} all @param {number} time @param {number} reach */
export function describeGaps(all, time, reach) {
  const gaps = all.filter(({ start, end }) => time >= start - reach && time <= (end ?? Infinity) + reach);
  const each = (/** @type {"kind" | "reason"} */ part) => [...new Set(gaps.map((gap) => gap[part]))].join(", ");
  return gaps.length ? [`Gap in the recording of ${each("kind")}: ${each("reason")}`] : [];
}
