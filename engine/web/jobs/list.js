// The first screen: the jobs of a moment or of a period, as `schedlog jobs` lists them.

import { inCluster, Refusal, request } from "../core/api.js";
import { banner, byId, el, fill, save, uncertain } from "../core/dom.js";
import { number, plural } from "../core/format.js";
import { showing } from "../core/frame.js";
import { log } from "../core/log.js";
import { lacking, source } from "../core/source.js";
import { address, amend, field } from "../core/state.js";
import { fromLog, stamp, stretch } from "../core/time.js";
import { controls, noFilters } from "./controls.js";
import { allTime, chosenFilters, mistakes, parameters, strayEnd } from "./question.js";
import { jobTable } from "./rows.js";

/** @typedef {{ since: string | null, until: string | null, items: import("./rows.js").Job[], matched: number, notes: string[], warnings?: string[] }} Jobs */

const PAGE = 100;
const COUNTED =
  "The figures are of each job's whole life up to then. Waited leaves out time in which it ran short of pods.";

/** The last answer, and its question without the limit. It stays while more of it is awaited. @type {{ question: string, answer: Jobs | null }} */
let kept = { question: "", answer: null };

/** @type {import("../core/source.js").Source<Jobs>} */
const jobs = source({
  url: () =>
    showing("jobs") && !mistakes().length
      ? inCluster("jobs", { ...parameters(), limit: field("limit") || PAGE })
      : null,
  show,
});

/** @param {{ currentTarget: HTMLButtonElement }} event */
async function download({ currentTarget: button }) {
  const file = `jobs-${field("cluster")}.csv`;
  try {
    const blob = await request(inCluster("jobs", { ...parameters(), format: "csv" }), (response) => response.blob());
    save(file, blob);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    button.after(banner(error.message));
  }
}

/** When the list is of. @param {Jobs} answer */
function period({ since, until }) {
  if (!until) return "before the log's first record";
  if (!field("since")) return `at ${stamp(fromLog(until))} UTC`;
  if (!since) return `in all of the log, up to ${stamp(fromLog(until))} UTC`;
  return `from ${stretch(fromLog(since), fromLog(until))} UTC`;
}

/** @param {Jobs} answer */
function summary(answer) {
  const { items, matched } = answer;
  const states = [...Map.groupBy(items, ({ state }) => state)].map(([state, all]) => `${number(all.length)} ${state}`);
  const rest = matched > items.length ? `. The first ${number(items.length)} are shown.` : `: ${states.join(", ")}.`;
  return [
    el("strong", {}, plural(matched, chosenFilters().length ? "matching job" : "job")),
    ` ${period(answer)}${rest}`,
  ];
}

/** @param {Jobs} answer */
function none(answer) {
  const isFiltered = chosenFilters().length > 0;
  const past = address({ since: allTime(), until: "" });
  return el(
    "div",
    { id: "no-jobs" },
    el("h3", {}, isFiltered ? "No job matches" : "No jobs"),
    el("p", { class: "muted" }, `There are none ${period(answer)}.`),
    isFiltered && answer.warnings?.map((warning) => el("p", { class: "muted" }, warning)),
    past !== address() && el("a", { href: past }, isFiltered ? "Look among all past jobs" : "See the past jobs"),
    isFiltered && el("a", { href: address(noFilters()) }, "Remove the filters"),
  );
}

/** @param {Jobs} answer */
function listed(answer) {
  const { items, matched, notes } = answer;
  if (!matched) return [uncertain(notes), none(answer)];
  const next = Math.min(matched - items.length, Math.max(items.length, PAGE));
  const more = () => amend({ limit: String(items.length + next) });
  return [
    el(
      "div",
      { class: "spread", id: "jobs-line" },
      el("p", { id: "jobs-summary" }, summary(answer)),
      el("button", { click: download, title: "Download all of them" }, "CSV"),
    ),
    el("p", { class: "muted", id: "jobs-counted" }, COUNTED),
    uncertain(notes),
    jobTable(items),
    next > 0 && el("button", { id: "more-jobs", click: more }, jobs.answer ? `Show ${number(next)} more` : "Loading…"),
  ];
}

function show() {
  const [extent, question] = [log(), inCluster("jobs", parameters())];
  const isAwaited = showing("jobs") && !jobs.answer && !jobs.refusal;
  if (!isAwaited || question !== kept.question) kept = { question, answer: jobs.answer };
  if (!extent || !showing("jobs")) return fill(byId("jobs"));
  const problems = [...mistakes(), strayEnd() || []].flat();
  fill(
    byId("jobs"),
    el(
      "div",
      { class: "sheet" },
      el("h2", {}, "Jobs"),
      el("p", { class: "muted" }, "Choose one to see what it waited for and what ended it, or find it by name above."),
      controls(extent, kept.answer?.items ?? []),
      el(
        "div",
        { id: "job-list" },
        problems.map(banner),
        !mistakes().length && (kept.answer ? listed(kept.answer) : lacking(jobs)),
      ),
    ),
  );
}
