// The jobs as a table, with the figures of `schedlog jobs`. On a phone its rows are cards.

import { el, table } from "../core/dom.js";
import { fixed } from "../core/format.js";
import { jobLink, name } from "../core/links.js";
import { address, field } from "../core/state.js";
import { duration } from "../core/time.js";
import { prose, stateOf } from "../job/parts.js";

/**
 * @typedef {object} Job
 * @property {string} key
 * @property {string} kind
 * @property {string | null} uid
 * @property {string | null} queue
 * @property {string} state
 * @property {string | null} blocker
 * @property {string | null} outcome
 * @property {string | null} by
 * @property {string | null} reason
 * @property {number} gpus
 * @property {number} wait_seconds
 * @property {number} gpu_seconds
 * @property {number} age_seconds
 * @property {string} created
 * @property {Start | null} start
 */

/**
 * @typedef {object} Start
 * @property {[number, number | null]} seconds
 * @property {string} like
 * @property {number} samples
 * @property {number} hit_rate
 * @property {number} tested
 * @property {string} tested_on
 */

/** @type {{ title: string, sort: string, text: (job: Job) => string }[]} */
const FIGURES = [
  { title: "GPUs", sort: "gpus", text: ({ gpus }) => String(gpus || "") },
  { title: "Age", sort: "age", text: (job) => duration(job.age_seconds) },
  { title: "Waited", sort: "wait", text: (job) => duration(job.wait_seconds) },
  { title: "GPU-hours", sort: "gpu-seconds", text: (job) => (job.gpu_seconds ? fixed(job.gpu_seconds / 3600) : "") },
];

/** @param {{ title: string, sort: string }} figure */
function heading({ title, sort }) {
  const isChosen = field("sort") === sort;
  return el(
    "th",
    { class: "figure", "aria-sort": isChosen ? "descending" : null },
    el(
      "a",
      { href: address({ sort: isChosen ? "" : sort }), title: isChosen ? "Waiting first" : "Largest first" },
      title,
    ),
  );
}

/** @param {Start} start */
function outlook({ seconds: [low, high], like, samples, hit_rate, tested, tested_on }) {
  const [from, to] = [low, high ?? 0].map((each) => (each < 10 ? `${each}s` : duration(each)));
  const open = low ? `in ${from} or later` : "any time";
  const span = high === null ? open : !low ? `within ${to}` : low === high ? `in ${from}` : `in ${from} to ${to}`;
  const title = `The 80% range of ${samples} waits among ${like}, tested on ${tested} past ranges for ${tested_on}`;
  return el("p", { class: "job-start", title }, `Starts ${span} (${Math.round(100 * hit_rate)}% of past ranges held)`);
}

/** @param {Job} job */
function row(job) {
  const by = job.state === "ended" && job.by;
  return el(
    "tr",
    { "data-key": `${job.key} ${job.uid} ${job.created}` },
    el(
      "td",
      { class: "job-name" },
      jobLink(job, job.created),
      el("p", { class: "muted" }, job.kind, job.queue && [" in queue ", name(job.queue)]),
    ),
    el(
      "td",
      { class: "job-state" },
      stateOf(job),
      by && [" for ", name(by)],
      job.reason && el("p", { class: "muted", title: job.reason }, prose(job.reason)),
      job.start && outlook(job.start),
    ),
    FIGURES.map(({ title, text }) => el("td", { class: "figure", "data-label": title }, text(job))),
  );
}

/** @param {Job[]} jobs */
export const jobTable = (jobs) => table(["Job", "State", ...FIGURES.map(heading)], jobs.map(row));
