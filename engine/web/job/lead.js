// The top of a job's page: who it is and the sentence of `why`, or else why there is no such job.

import { el, uncertain } from "../core/dom.js";
import { clamp, plural } from "../core/format.js";
import { cited, fullName, jobAddress, name } from "../core/links.js";
import { log } from "../core/log.js";
import { addressOf, field } from "../core/state.js";
import { fromLog, SECOND, stamp, toLog } from "../core/time.js";
import { allTime } from "../jobs/question.js";
import { extentOf } from "./answer.js";
import { prose, stateOf } from "./parts.js";

/** @typedef {import("./answer.js").Job} Job */

const COPIED_FOR = 2000;
let copyLabel = "Copy";

/** The name in the address: `[KIND/]NAMESPACE/NAME`. */
export const asked = () => field("select").slice("job/".length);

/** The clipboard is only there on HTTPS and loopback; elsewhere the sentence is left selected. @param {HTMLElement} button @param {string} summary */
async function copy(button, summary) {
  try {
    await navigator.clipboard.writeText(summary);
    copyLabel = "Copied";
  } catch {
    getSelection()?.selectAllChildren(button.previousSibling ?? button);
    copyLabel = "Selected";
  }
  button.textContent = copyLabel;
  setTimeout(() => (button.textContent = copyLabel = "Copy"), COPIED_FOR);
}

/** @param {Job} job */
function onTheTimeline(job) {
  const [start, end] = extentOf(job);
  const { first, last } = log() ?? { first: start, last: end };
  const margin = Math.max((end - start) / 10, SECOND);
  const [from, to, at] = [start - margin, end + margin, end].map((time) => toLog(clamp(time, first, last)));
  const place = {
    select: `job/${fullName(job.lane)}`,
    life: String(job.lane.first),
    ...(from < to && { from, to }),
    at,
  };
  return el("a", { href: addressOf({ page: "timeline", ...place }) }, "Show on the timeline");
}

/** The sentence, in which each record opens at what it is cited for. @param {import("./answer.js").Why} why */
export function summaryOf({ summary, blockers, endings }) {
  const cite = (/** @type {number[]} */ seqs, /** @type {string} */ claim) =>
    seqs.map((seq) => /** @type {const} */ ([seq, claim]));
  const claims = new Map([
    ...blockers.flatMap(({ records, blocker }) => cite(records, blocker)),
    ...endings.flatMap(({ records, outcome }) => cite(records, outcome)),
  ]);
  return cited(summary, claims).map((part) => (typeof part === "string" ? prose(part) : part));
}

/** @param {import("./answer.js").Why} why */
export const asOf = ({ until }) => `As of ${stamp(fromLog(until))} UTC.`;

/** @param {Job} job */
export function renderLead(job) {
  const { why, lane, lives } = job;
  const about = [
    stateOf({ ...why, outcome: why.endings.at(-1)?.outcome }),
    [lane.kind, lane.queue && [" in queue ", name(lane.queue)]],
    lane.gpus > 0 && plural(lane.gpus, "GPU"),
    `created ${stamp(lane.created)} UTC`,
    onTheTimeline(job),
  ];
  const latest = lives[lives.length - 1];
  return [
    el("h2", { id: "job-title" }, name(lane.key)),
    el(
      "ul",
      { id: "job-about" },
      about.filter(Boolean).map((fact) => el("li", {}, fact)),
    ),
    el(
      "div",
      { id: "job-why" },
      el("p", { id: "job-summary" }, summaryOf(why)),
      el("button", { "aria-live": "polite", click: (event) => copy(event.currentTarget, why.summary) }, copyLabel),
    ),
    el(
      "p",
      { class: "muted", id: "job-as-of" },
      asOf(why),
      latest.first > lane.first && [
        " ",
        el("a", { href: jobAddress(asked(), latest.first) }, "A later job has had this name."),
      ],
    ),
    uncertain(why.notes),
  ];
}

/** The names that the server suggests become links. @param {import("../core/api.js").Refusal} refusal */
export function renderRefusal({ message, status }) {
  const [, before = message, names, after] =
    /^(.* Did you mean )(.+?)(\?.*)$/s.exec(message) ?? /^(.* There are: )(.+?)(\.(?: .*)?)$/s.exec(message) ?? [];
  const links = names
    ?.split(/( or |, )/)
    .map((part, index) => (index % 2 ? part : el("a", { href: jobAddress(part) }, name(part))));
  const title = { 403: "This job is not shown to you", 404: "No such job" }[status] ?? "This job cannot be shown";
  return el(
    "div",
    { id: "no-job", role: "alert" },
    el("h2", {}, title),
    el("p", {}, before, links, after),
    field("life") && status !== 403 && el("a", { href: jobAddress(asked()) }, "Look for the latest job of this name"),
    el("a", { href: addressOf({ page: "jobs", since: allTime() }) }, "See all jobs"),
  );
}
