// The reports screen: one window, its headline figures, and a panel for each report.

import { banner, byId, el, fill, uncertain } from "../core/dom.js";
import { showing } from "../core/frame.js";
import { fromLog, stretch } from "../core/time.js";
import { byQueue, onAnswer } from "./answers.js";
import { capacity, stranded } from "./capacity.js";
import { headlines } from "./headlines.js";
import { lost } from "./lost.js";
import { panel } from "./panel.js";
import { use } from "./use.js";
import { waitsByQueue, waitsBySize, worstWaits } from "./waits.js";
import { whatIf } from "./whatif.js";
import { askedEdits } from "./whatif_form.js";
import { fault, windowControls } from "./window.js";

/** @type {import("./panel.js").Report<any>[]} */
const REPORTS = [use, capacity, stranded, waitsByQueue, worstWaits, waitsBySize, lost, whatIf];

/** Reports share most of their notes, so each is told once. */
function notes() {
  const all = new Set(REPORTS.flatMap(({ from }) => from.answer?.notes ?? []));
  return el("div", { class: "notes", "data-key": "notes" }, uncertain([...all]));
}

let hasArrived = false;
/** A link to a what-if opens at it, once the reports above have their height, unless the reader has moved by then. */
function arrive() {
  if (hasArrived || REPORTS.some(({ from }) => from !== whatIf.from && !from.answer && !from.refusal)) return;
  hasArrived = true;
  if (askedEdits().length && !scrollY) byId("report-whatif")?.scrollIntoView();
}

onAnswer(() => {
  hasArrived &&= showing("reports");
  if (!showing("reports")) return fill(byId("reports"));
  const { since, until } = byQueue.answer ?? {};
  fill(
    byId("reports"),
    el(
      "div",
      { class: "sheet" },
      el("h2", {}, "Reports", el("small", {}, since && until && `${stretch(fromLog(since), fromLog(until))} UTC`)),
      windowControls(),
      fault()
        ? banner(fault())
        : [notes(), headlines(), el("div", { class: "panels", "data-key": "panels" }, REPORTS.map(panel))],
    ),
  );
  arrive();
});
