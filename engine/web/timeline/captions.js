// The words around the plot: what is wrong with the address, the legend, the counts, and what stands in for lanes.

import { el, fill, svg, uncertain } from "../core/dom.js";
import { number, plural } from "../core/format.js";
import { lacking } from "../core/source.js";
import { duration, SECOND, stretch } from "../core/time.js";
import { badge, BLOCKERS, colourOf, OUTCOMES } from "../core/words.js";
import { anywhere, charted, drawn, FILTERS, isFiltered, loaded, readings } from "./data.js";
import { shapeOf } from "./marks.js";
import { layout } from "./plot.js";
import { isAwaited } from "./selection.js";
import { caveat, here, laneCount, legend, onShow, part, plot, problems, vacancy } from "./stage.js";
import { complaints, everything, extent, range } from "./viewport.js";

/** @import { Lanes } from "./answers.js" */
/** @import { Range } from "./viewport.js" */

/** @param {string} outcome */
const markOf = (outcome) =>
  el(
    "li",
    { title: OUTCOMES[outcome] },
    svg(
      "svg",
      { viewBox: "-6 -6 12 12" },
      svg("path", { d: shapeOf(outcome), style: { fill: `var(${colourOf(outcome)})` } }),
    ),
    outcome,
  );

/** @param {Lanes} answer @param {Range} range */
function keys({ gaps }, { from, to }) {
  const [spans, outcomes] = [new Set(), new Set()];
  let [hasShort, hasQuota] = [false, false];
  for (const row of layout.rows) {
    if (!row.lane) hasQuota ||= Boolean(row.queue?.resources[charted()]?.quota?.length);
    for (const { what, short, start, end } of row.lane?.spans ?? []) {
      if (start > to || (end ?? Infinity) < from) continue;
      spans.add(what);
      hasShort ||= short;
    }
    for (const { outcome, time } of row.lane?.endings ?? []) if (time >= from && time <= to) outcomes.add(outcome);
  }
  return [
    ["running", ...Object.keys(BLOCKERS)].filter((word) => spans.has(word)).map((word) => el("li", {}, badge(word))),
    hasShort && el("li", { class: "short", title: "It runs, while some of its pods wait" }, "short of pods"),
    Object.keys(OUTCOMES)
      .filter((word) => outcomes.has(word))
      .map(markOf),
    hasQuota && el("li", { class: "limit" }, "queue's quota"),
    gaps.length > 0 && el("li", { class: "gap", title: "The recording was interrupted" }, "gap"),
  ];
}

/** @param {Lanes} answer */
function elsewhere({ matched }) {
  const more = (anywhere.answer?.matched ?? 0) - matched;
  return more > 0 && el("a", { href: here({ ...everything(), scroll: "" }) }, `${number(more)} more at other times`);
}

/** @param {Lanes} answer */
function nothing(answer) {
  if (!isFiltered())
    return [el("h2", {}, "No jobs in this stretch of time"), el("p", {}, "The tables show what else the log holds.")];
  const cleared = Object.fromEntries(FILTERS.map((name) => [name, ""]));
  return [
    el("h2", {}, "No job in this stretch of time matches"),
    elsewhere(answer),
    el("a", { href: here(cleared) }, "Clear the filters"),
  ];
}

/** @param {Range} range */
function whichPart({ from, to }) {
  const { first, last } = extent();
  if (from <= first && to >= last) return "the whole log";
  const length = Math.min(to, last) - Math.max(from, first);
  const [shown, whole] = [length, last - first].map((each) =>
    each < SECOND ? `${number(each / 1000)} ms` : duration(each / SECOND),
  );
  return length < 0 ? "outside the log" : `${to >= last ? "the last " : ""}${shown} of the log's ${whole}`;
}

/** @type {unknown[]} */
let keyed = [];

onShow(() => {
  const [now, picture, { answer }, { first, last }] = [range(), drawn(), loaded, extent()];
  const isAsked = !now || (now.from <= last && now.to >= first);
  const notes = [...complaints(), ...(readings.refusal ? [readings.refusal.message] : [])];
  if (picture?.lanes.some(({ truncated }) => truncated))
    notes.push("Some lanes have more changes than are drawn. Zoom in to see all of a shorter stretch.");
  if (picture && picture.matched > picture.lanes.length)
    notes.push(`Only the last ${number(picture.lanes.length)} jobs are drawn. Zoom in or filter to see the others.`);
  fill(
    problems,
    notes.map((note) => el("p", { class: "banner" }, note)),
  );
  plot.ariaBusy = String(isAsked && !loaded.refusal && (!answer || isAwaited()));
  // A drag does not walk every span at each of its frames.
  if (keyed[0] !== layout || keyed[1] !== answer || keyed[2] !== charted())
    fill(legend, picture && now && keys(picture, answer ? now : { from: picture.start, to: picture.end }));
  keyed = [layout, answer, charted()];
  fill(laneCount, answer && [plural(answer.matched, "job"), elsewhere(answer) && [", ", elsewhere(answer)]]);
  fill(
    caveat,
    picture?.notes.length
      ? [
          el("button", { popovertarget: "lane-notes" }, "Incomplete"),
          el("div", { id: "lane-notes", popover: "auto" }, uncertain(picture.notes)),
        ]
      : null,
  );
  fill(part, now && whichPart(now));
  part.title = `The log runs from ${stretch(first, last)} UTC`;
  const back = el("a", { href: here(everything()) }, "Show the whole log");
  fill(vacancy, !isAsked ? back : !picture ? lacking(loaded) : answer && !layout.rows.length && nothing(answer));
});
