// A job's waits and preemptions as its scheduler counts them: what it asked for, who was ahead, and what was lost.

import { el } from "../core/dom.js";
import { isGpu, number, plural, quantities } from "../core/format.js";
import { name } from "../core/links.js";
import { duration } from "../core/time.js";
import { partyLink } from "./answer.js";
import { facts, holderLine, quoted, records, some } from "./facts.js";
import { when } from "./parts.js";

/** @typedef {import("./answer.js").Job} Job */

/** @type {Record<string, string>} */
const CAUSES = {
  created: "its creation",
  restart: "a restart",
  resumed: "resuming",
  eviction: "an eviction",
  requeued: "requeueing",
};

/** @param {Job} job @param {import("./answer.js").Party[]} parties */
const others = (job, parties) => parties.map((party) => [partyLink(job, party), records([party.seq])]);

/** @param {Job} job @param {import("./answer.js").Wait} wait */
function ofWait(job, wait) {
  const length = `${wait.lower_bound ? "at least " : ""}${duration(wait.seconds)}`;
  const reasons = wait.reasons
    .toSorted((a, b) => Number(a.noise) - Number(b.noise))
    .map(({ message, count, seq }) => [quoted(message), count > 1 && ` ×${number(count)}`, records([seq])]);
  const body = facts({
    Asked: quantities(wait.request),
    Limit: quantities(wait.limit) && [quantities(wait.limit), wait.queue && [" in queue ", name(wait.queue)]],
    "Held by": some(
      wait.holders.map((holder) => holderLine(job, holder)),
      wait.holder_count,
    ),
    Ahead: some(others(job, wait.ahead), wait.ahead_count),
    Said: some(reasons),
    Outcome: [wait.to ? wait.outcome : "still waiting", records(wait.end_seq ? [wait.seq, wait.end_seq] : [wait.seq])],
  });
  const title = `${wait.partial ? "Replacements waited" : "Waited"} ${length} after ${CAUSES[wait.cause] ?? wait.cause}`;
  return { seq: wait.seq, time: wait.from, title, body };
}

/** @param {Job} job @param {import("./answer.js").Preemption} preemption */
function ofPreemption(job, { seq, time, preemptor, evidence, candidates, message, pods, lost, records: seqs }) {
  const work = Object.entries(lost)
    .filter(([resource]) => isGpu(resource) || resource === "cpu")
    .map(([resource, seconds]) => `${duration(seconds)} of ${isGpu(resource) ? "GPU" : "CPU"} time`);
  const body = facts({
    For: preemptor ? [partyLink(job, preemptor), ` (${evidence})`] : "a job that the log cannot name",
    "Could be": some(others(job, candidates)),
    Said: message && quoted(message),
    Lost: [pods.length > 0 && plural(pods.length, "pod"), ...work].filter(Boolean).join(", "),
    Records: records(seqs.slice(0, 30), "preempted"),
  });
  return { seq, time, title: "Preempted", body };
}

/** @param {Job} job */
export function renderWaits(job) {
  const { waits, preemptions } = job.why;
  const all = [...preemptions.map((each) => ofPreemption(job, each)), ...waits.map((each) => ofWait(job, each))];
  const cards = all
    .sort((a, b) => a.seq - b.seq)
    .map(({ time, title, body }) =>
      el("li", { class: "story-card aside" }, el("div", { class: "spread" }, el("h4", {}, title), when(time)), body),
    );
  return (
    cards.length > 0 &&
    el("details", { id: "waits" }, el("summary", {}, "Its waits as its scheduler counts them"), el("ol", {}, cards))
  );
}
