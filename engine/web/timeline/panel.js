// The side panel of what is selected: a job in short, or the history of an item that is no job.

import { inCluster } from "../core/api.js";
import { el, fill, uncertain } from "../core/dom.js";
import { fullName, jobAddress, name } from "../core/links.js";
import { lacking } from "../core/source.js";
import { field } from "../core/state.js";
import { renderHistory } from "../job/history.js";
import { asOf, summaryOf } from "../job/lead.js";
import { renderPods } from "../job/pods.js";
import { job, owner, selected, selectedLane } from "./selection.js";
import { asking, detail, lanes, move, onShow } from "./stage.js";
import { cursorParameter, cursorTime, kept } from "./viewport.js";

/** @import { Source } from "../core/source.js" */

const SETTLE = 80;

/** @type {Source<Parameters<typeof renderPods>[0]>} */
const pods = asking({
  url() {
    const [lane, at] = [selectedLane(), cursorParameter()];
    return lane && at !== null ? inCluster(`pods/job/${fullName(lane)}`, { at, life: lane.first }) : null;
  },
  settle: SETTLE,
});

/** @type {Source<Parameters<typeof renderHistory>[0]>} */
const history = asking({ url: () => (selected()?.isJob === false ? inCluster(`history/${field("select")}`) : null) });

function close() {
  lanes.focus({ preventScroll: true });
  move({ ...kept(), select: "", life: "", scroll: String(Math.round(lanes.scrollTop)) });
}

function jobParts() {
  const [why, lane, time] = [
    job.answer?.why ?? (owner.answer?.job ? null : owner.answer),
    selectedLane(),
    cursorTime(),
  ];
  if (!why) return el("section", {}, lacking(owner.refusal ? owner : job));
  return [
    el(
      "section",
      { id: "detail-why" },
      el("p", { id: "detail-summary" }, summaryOf(why)),
      el("p", { class: "muted" }, asOf(why)),
      uncertain(why.notes),
    ),
    lane &&
      time !== null &&
      el(
        "section",
        { id: "detail-pods" },
        el("h3", {}, "Pods at the cursor"),
        pods.answer ? renderPods(pods.answer) : lacking(pods),
      ),
  ];
}

const itemParts = () =>
  el(
    "section",
    { id: "detail-history" },
    el("h3", {}, "History"),
    history.answer ? renderHistory(history.answer) : lacking(history),
  );

onShow(() => {
  const [item, lane] = [selected(), selectedLane()];
  detail.hidden = !item;
  if (!item) return fill(detail);
  const kind = lane?.kind ?? (item.view ? `${item.view.scheduler} ${item.view.noun}` : item.name);
  const key = lane?.key ?? (item.isJob ? item.key.split("/").slice(-2).join("/") : item.key);
  fill(
    detail,
    el(
      "div",
      { class: "heading" },
      el("p", { id: "detail-kind", class: "muted" }, kind),
      el("h2", { id: "detail-title" }, name(key)),
      lane && el("a", { id: "to-job", href: jobAddress(fullName(lane), lane.first) }, "Job's page →"),
      el("button", { id: "detail-close", class: "quiet", "aria-label": "Close details", click: close }, "✕"),
    ),
    el(
      "div",
      { class: "body", "data-key": `${field("select")} ${field("life")}` },
      item.isJob === false ? itemParts() : jobParts(),
    ),
  );
});
