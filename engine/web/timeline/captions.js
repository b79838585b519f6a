// The words around the plot: what is wrong with the address, the counts, and what stands in for lanes.

import { el, fill, uncertain } from "../core/dom.js";
import { number, plural } from "../core/format.js";
import { lacking } from "../core/source.js";
import { duration, SECOND, stretch } from "../core/time.js";
import { anywhere, drawn, FILTERS, isFiltered, loaded, readings } from "./data.js";
import { layout } from "./plot.js";
import { isAwaited } from "./selection.js";
import { caveat, here, laneCount, onShow, part, plot, problems, vacancy } from "./stage.js";
import { complaints, everything, extent, range } from "./viewport.js";

/** @import { Lanes } from "./answers.js" */
/** @import { Range } from "./viewport.js" */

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
