// A job's life as one bar, with its endings above it and its holders beneath it, on one axis.

import { el } from "../core/dom.js";
import { clamp, number, quantities, sum } from "../core/format.js";
import { jobLink } from "../core/links.js";
import { markOf } from "../core/marks.js";
import { address, field } from "../core/state.js";
import { duration, fromLog, noTime, parseTime, SECOND, stamp, stretch, ticks, toLog } from "../core/time.js";
import { badge, colourOf } from "../core/words.js";
import { extentOf, lengthOf, spansOf } from "./answer.js";
import { folded } from "./parts.js";

/** @typedef {import("./answer.js").Job} Job */
/** @typedef {import("./answer.js").Span} Span */
/** @typedef {{ from: number, to: number }} Axis */

const HOLDERS_SHOWN = 6;
// Up to this many spans are each wide enough to be seen and hit. More would then cover what lies between them.
const FEW = 24;
export const narrow = matchMedia("(max-width: 700px)");

/** The address at which a stretch fills the bar. @param {{ start: number, end: number }} span */
export function zoomedTo({ start, end }) {
  const margin = Math.max((end - start) / 8, 1000);
  return address({ from: toLog(start - margin), to: toLog(end + margin) });
}

/** @param {Axis} axis @param {number} time */
const share = ({ from, to }, time) => clamp((100 * (time - from)) / (to - from), 0, 100);

/** @param {Axis} axis @param {number} start @param {number} end @param {string} what */
const placed = (axis, start, end, what) => ({
  "--at": `${share(axis, start)}%`,
  "--length": `${share(axis, end) - share(axis, start)}%`,
  "--tone": `var(${colourOf(what)})`,
});

/** @param {Axis} axis @param {number} start @param {number} end */
const meets = ({ from, to }, start, end) => start < to && end > from;

/** @param {{ start: number, end: number }[]} spans */
const seconds = (spans) => sum(spans.map(({ start, end }) => end - start)) / SECOND;

/** @param {Axis} axis @param {Span} span */
function piece(axis, span) {
  const { start, end, what } = span;
  const label = `${what} ${lengthOf(span)}`;
  const title = `${label}\n${stretch(start, end)} UTC`;
  // A label is there only if it fits: --fit is its width.
  const style = { ...placed(axis, start, end, what), "--fit": `${label.length + 2}ch` };
  return el("a", { class: "life-span", href: zoomedTo(span), tabindex: -1, title, style }, el("span", {}, label));
}

/** Where widened spans overlap, a blocker is over `scheduling`, which is over a run; among equals the shortest is on top. @param {Job} job @param {Axis} axis */
function lifeBar(job, axis) {
  const { waits, runs, shorts } = spansOf(job);
  const depth = (/** @type {Span} */ { what }) => ({ running: 0, scheduling: 1 })[what] ?? 2;
  const shown = [...waits, ...runs].filter(({ start, end }) => meets(axis, start, end));
  shown.sort((a, b) => depth(a) - depth(b) || seconds([b]) - seconds([a]));
  const marks = job.why.endings
    .filter(({ time }) => axis.from <= fromLog(time) && fromLog(time) <= axis.to)
    .map(({ time, outcome, records }) =>
      el(
        "a",
        {
          class: "life-mark",
          href: address({ record: String(records[0]), claim: outcome }),
          tabindex: -1,
          title: `${outcome} at ${stamp(fromLog(time))} UTC`,
          style: placed(axis, fromLog(time), fromLog(time), outcome),
        },
        markOf(outcome),
      ),
    );
  return el(
    "div",
    { id: "life-bar", class: shown.length > FEW ? "life-track" : "life-track few", "aria-hidden": true },
    shown.map((span) => piece(axis, span)),
    shorts
      .filter(({ start, end }) => meets(axis, start, end))
      .map(({ start, end }) => el("i", { class: "life-short", style: placed(axis, start, end, "running") })),
    marks,
  );
}

/** What each colour means, with its sum over the whole life. @param {Job} job */
function legend(job) {
  const { waits, runs, shorts } = spansOf(job);
  const spans = [...waits, ...(job.lane.truncated ? [] : runs)].sort((a, b) => a.start - b.start);
  const item = (/** @type {string} */ kind, /** @type {Node} */ word, figure = "") =>
    el("li", { class: kind }, word, " ", el("span", { class: "muted" }, figure));
  const total = (/** @type {Span[]} */ all) =>
    `${all.some(({ late }) => late) ? "at least " : ""}${duration(seconds(all))}`;
  return el(
    "ul",
    { id: "life-legend" },
    [...Map.groupBy(spans, ({ what }) => what)].map(([what, all]) => item("span", badge(what), total(all))),
    seconds(shorts) >= 1 &&
      item("short", badge("running", "running short of pods"), `${duration(seconds(shorts))} of its waits`),
    [...Map.groupBy(job.why.endings, ({ outcome }) => outcome)].map(([outcome, all]) =>
      item("ending", el("span", {}, markOf(outcome), outcome), all.length > 1 ? `×${number(all.length)}` : ""),
    ),
  );
}

/** @param {Axis} axis @param {import("./answer.js").Hold[]} holds Those of one holder. */
function holderRow(axis, holds) {
  const { key, life } = holds[0];
  const spans = holds.map(({ since, until, resources }) => ({ start: since, end: until, resources }));
  const amounts = holds.flatMap(({ resources }) => Object.entries(resources)).sort(([, a], [, b]) => a - b);
  const most = quantities(Object.fromEntries(amounts));
  const varies = holds.some(({ resources }) => quantities(resources) !== most);
  const bars = spans
    .filter(({ start, end }) => meets(axis, start, end))
    .map(({ start, end, resources }) =>
      el("i", {
        class: "life-span",
        title: `${quantities(resources)}\n${stretch(start, end)} UTC`.trim(),
        style: placed(axis, start, end, "idle"),
      }),
    );
  const figures = `${varies ? "up to " : ""}${most} for ${duration(seconds(spans))}`;
  return [
    el("p", {}, jobLink({ key }, life), " ", el("span", { class: "muted" }, figures)),
    el("div", { class: bars.length > FEW ? "life-track" : "life-track few", "aria-hidden": true }, bars),
  ];
}

/** @param {Job} job @param {Axis} axis */
function holders({ why, holds, holds_end: cut }, axis) {
  const lasting = holds.filter(({ since, until }) => since < until);
  const all = [...Map.groupBy(lasting, ({ key, life }) => `${key} ${life}`).values()];
  const named = new Set(holds.map(({ key }) => key));
  const areMore = why.blockers.some(
    (span) => span.holder_count > span.holders.length || span.holders.some(({ key }) => !named.has(key)),
  );
  const inSight = all.filter((each) => each.some(({ since, until }) => meets(axis, since, until)));
  const rows = inSight.map((each) => holderRow(axis, each));
  return (
    rows.length > 0 &&
    el(
      "div",
      { id: "life-holders" },
      el("h4", {}, "Who held what it lacked"),
      folded(rows, HOLDERS_SHOWN),
      areMore && el("p", { class: "muted" }, "These are the largest holders, and there were more."),
      cut && el("p", { class: "muted" }, `Holders are drawn and summed only up to ${stamp(cut)} UTC.`),
    )
  );
}

/** @param {Job} job @param {boolean} isZoomed */
function zooms(job, isZoomed) {
  const waits = spansOf(job).waits.filter(({ start, end }) => start < end);
  const blocked = waits.filter(({ what }) => what !== "scheduling");
  const [longest] = (blocked.length ? blocked : waits).sort((a, b) => seconds([b]) - seconds([a]));
  if (isZoomed) return el("a", { href: address({ from: "", to: "" }) }, "Show the whole life");
  return longest && el("a", { href: zoomedTo(longest) }, "Zoom to the longest wait");
}

/** The address's `from` and `to` choose the stretch, and by default it is the whole life. @param {Job} job */
export function renderBar(job) {
  const [start, end] = extentOf(job);
  const given = [field("from"), field("to")];
  const axis = { from: parseTime(given[0]) ?? start, to: parseTime(given[1]) ?? end };
  const unread = given.find((text) => text && parseTime(text) === null);
  const problem =
    (unread && noTime(unread)) ||
    (start === end && "The log shows only one moment of it.") ||
    (axis.from >= axis.to && "The stretch in the address does not end after it begins.") ||
    (!meets(axis, start, end) && `It lived from ${stretch(start, end)} UTC, outside the stretch in the address.`);
  const heading = el("div", { class: "spread" }, el("h3", {}, "Its life"), zooms(job, given.some(Boolean)));
  if (problem) return [heading, el("p", { class: start === end ? "muted" : "banner" }, problem)];
  const edge = narrow.matches ? 8 : 3; // A label this near to an end, in percent, would stick out.
  const anchor = (/** @type {number} */ at) => (at < edge ? "0" : at > 100 - edge ? "-100%" : "-50%");
  const scale = ticks(axis.from, axis.to, narrow.matches ? 4 : 9).map(({ time, label }) =>
    el(
      "div",
      { style: { "--at": `${share(axis, time)}%` } },
      el("span", { style: { translate: anchor(share(axis, time)) } }, label),
    ),
  );
  return [
    heading,
    el("p", { class: "muted", id: "life-stretch" }, `${stretch(axis.from, axis.to)} UTC`),
    lifeBar(job, axis),
    el("div", { id: "life-axis", "aria-hidden": true }, scale),
    legend(job),
    job.lane.truncated &&
      el("p", { class: "muted" }, "It has run too often to draw each run. Its last runs are drawn."),
    holders(job, axis),
  ];
}
