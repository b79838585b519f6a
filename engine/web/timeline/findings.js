// What `check` finds. The list keeps its own moment, so that jumping to a finding does not empty it.

import { inCluster } from "../core/api.js";
import { el, options, table } from "../core/dom.js";
import { number, plural, sum } from "../core/format.js";
import { isForeign, name, recordLink } from "../core/links.js";
import { log, outside } from "../core/log.js";
import { lacking } from "../core/source.js";
import { field } from "../core/state.js";
import { fromLog, noTime, parseTime, stamp, toLog } from "../core/time.js";
import { views } from "./selection.js";
import { asking, here, move } from "./stage.js";
import { caveats, FINDINGS } from "./table.js";
import { cursorParameter, cursorTime, cursorTo, kept } from "./viewport.js";

/** @import { Finding, Report } from "./answers.js" */

const MOST = 500;
const SHORT_LOG = 100_000; // A longer log is only checked while the tab is open.
const GRACES = [
  ["", "Lasting 30 s"],
  ["0s", "However brief"],
];

/** What is wrong with the address's `checked`. */
function complaint() {
  const time = parseTime(field("checked"));
  return field("checked") && (time === null ? noTime(field("checked")) : outside(time));
}

/** @type {import("../core/source.js").Source<Report>} */
const report = asking({
  url() {
    const [time, isWanted] = [parseTime(field("checked")), field("tab") === FINDINGS || (log()?.seq ?? 0) < SHORT_LOG];
    return isWanted && !complaint()
      ? inCluster("check", { at: time !== null && toLog(time), grace: field("grace") })
      : null;
  },
  isBehind: ({ seq }) => !field("checked") && seq < (log()?.seq ?? 0),
});

export const findingCount = () =>
  report.answer && report.answer.findings.length + sum(Object.values(report.answer.omitted));

/** @param {Finding} finding */
function row({ rule, view, key, seq, time, message, hint, evidence }) {
  const info = views?.find((each) => each.name === view);
  const isItem = key && !isForeign(key) && (view === "job" || info);
  const href = here({
    ...(time ? cursorTo(fromLog(time)) : kept()),
    select: isItem ? `${view}/${key}` : "",
    life: isItem && view === "job" ? String(seq) : "",
    scroll: "",
  });
  return el(
    "tr",
    { "data-key": `${rule} ${view} ${key} ${seq}` },
    el("td", { class: "muted" }, time && stamp(fromLog(time))),
    el("td", {}, rule),
    el("td", {}, el("a", { href }, name(key || view))),
    el(
      "td",
      {},
      message,
      evidence.map((each) => [" ", recordLink(each, { claim: rule })]),
      el("p", { class: "muted" }, hint),
    ),
  );
}

function status() {
  const [{ answer }, count] = [report, findingCount()];
  if (!answer || count === null) return null;
  const listed = Math.min(answer.findings.length, MOST);
  return [
    plural(count, "finding"),
    answer.time && ` as of ${stamp(fromLog(answer.time))} UTC${field("checked") ? "" : ", the end of the log"}`,
    listed < count && `; the last ${number(listed)} are listed`,
  ];
}

export function findingsContent() {
  const { answer } = report;
  const change = (/** @type {{ target: HTMLSelectElement }} */ { target }) => move({ grace: target.value });
  const none = el("p", { class: "empty" }, "No rule found anything wrong.");
  return [
    el(
      "div",
      { class: "tools" },
      el("span", { id: "findings-status", role: "status" }, status()),
      el("select", { id: "grace", "aria-label": "Grace", change }, options(GRACES, field("grace"))),
      el(
        "button",
        { disabled: cursorTime() === null, click: () => move({ checked: cursorParameter() ?? "" }) },
        "Check at the cursor",
      ),
      field("checked") && el("button", { click: () => move({ checked: "" }) }, "Check at the end"),
    ),
    complaint() ? el("p", { class: "banner" }, complaint()) : answer ? caveats(answer.notes) : lacking(report),
    answer &&
      el(
        "div",
        { id: "findings" },
        answer.findings.length
          ? table(["Since", "Rule", "Item", "What is wrong"], answer.findings.slice(-MOST).map(row))
          : none,
      ),
  ];
}
