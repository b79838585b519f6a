// Choosing jobs: the period, the filters, and the order.

import { el, options, VERBATIM } from "../core/dom.js";
import { address, field, go } from "../core/state.js";
import { DAY, exact, SECOND, toLog } from "../core/time.js";
import { BLOCKERS, OUTCOMES } from "../core/words.js";
import { allTime, chosenFilters, FILTERS, timeIn } from "./question.js";

/** @typedef {{ first: number, last: number, cut: boolean }} Extent */

const PERIODS = { "24 h": DAY, "7 days": 7 * DAY };
const SORTS = [
  ["", "Waiting first"],
  ["wait", "Longest wait"],
  ["age", "Oldest"],
  ["gpus", "Most GPUs"],
  ["gpu-seconds", "Most GPU-hours"],
];

/** The change that removes every filter. */
export const noFilters = () => Object.fromEntries(chosenFilters().map((name) => [name, ""]));

/** @param {string} name @returns {(event: { target: HTMLInputElement }) => void} */
const setter =
  (name) =>
  ({ target }) =>
    go({ [name]: target.value.trim(), limit: "" });

/** @param {Extent} log */
function periods({ first, last, cut }) {
  /** @param {string} label @param {string} since @param {boolean} isChosen */
  const button = (label, since, isChosen) =>
    el(
      "button",
      { "aria-pressed": isChosen && !field("until"), click: () => go({ since, until: "", limit: "" }) },
      label,
    );
  const back = Object.entries(PERIODS).map(([label, length]) => {
    const since = toLog(Math.floor((last - length) / SECOND) * SECOND).replace(".000000", "");
    if (cut && last - length < first) return null; // It is no longer kept.
    // The log grows, and the choice stays the same one for a while.
    return button(label, since, Math.abs(last - (timeIn("since") ?? 0) - length) < length / 100);
  });
  return el(
    "div",
    { class: "joined", role: "group", "aria-label": "Period" },
    button("Now", "", !field("since")),
    back,
    button("All", allTime(), field("since") === allTime()),
  );
}

/** @param {string} name @param {string[][]} pairs @param {string} [label] */
const choice = (name, pairs, label) =>
  el("select", { name, "aria-label": label, change: setter(name) }, options(pairs, field(name)));

/** @param {string} any @param {string[]} words */
const among = (any, words) => [["", any], ...words.map((word) => [word, word])];

/** @param {string} name @param {string} placeholder @param {string[]} [known] */
function text(name, placeholder, known = []) {
  const time = ["since", "until"].includes(name) ? timeIn(name) : null;
  const value = time !== null ? exact(time) : name === "since" && field(name) === "0" ? "" : field(name);
  return [
    el("input", { name, value, placeholder, list: `known-${name}`, ...VERBATIM, change: setter(name) }),
    el(
      "datalist",
      { id: `known-${name}` },
      [...new Set(known)].sort().map((each) => el("option", { value: each })),
    ),
  ];
}

/** @param {import("./rows.js").Job[]} jobs Their namespaces and queues are offered. */
function moreFilters(jobs) {
  const [namespaces, queues] = [jobs.map(({ key }) => key.split("/")[0]), jobs.flatMap(({ queue }) => queue ?? [])];
  const fields = {
    Namespace: text("namespace", "Any", namespaces),
    Queue: text("queue", "Any", queues),
    Labels: text("selector", "team=nlp"),
    Blocker: choice("blocker", among("Any", Object.keys(BLOCKERS))),
    Outcome: choice("outcome", among("Any", Object.keys(OUTCOMES))),
    "Since (UTC)": text("since", "YYYY-MM-DD HH:MM"),
    "Until (UTC)": text("until", "The log's end"),
  };
  return el(
    "details",
    { id: "more-filters" },
    el("summary", {}, "More filters"),
    el(
      "div",
      {},
      Object.entries(fields).map(([label, control]) => el("label", {}, el("span", {}, label), control)),
    ),
  );
}

function chips() {
  const chosen = chosenFilters();
  const chip = (/** @type {string} */ name) => {
    const words = FILTERS[name](field(name));
    const link = { href: address({ [name]: "", limit: "" }), "aria-label": `Remove the filter: ${words}` };
    return el("a", { class: "filter-chip", "data-key": name, ...link }, el("bdi", {}, words));
  };
  return el(
    "div",
    { id: "chosen-filters", hidden: !chosen.length },
    chosen.map(chip),
    chosen.length > 1 && el("a", { href: address(noFilters()) }, "Remove all"),
  );
}

/** @param {Extent} log @param {import("./rows.js").Job[]} jobs */
export const controls = (log, jobs) => [
  el(
    "div",
    { id: "job-controls" },
    periods(log),
    choice("state", among("Any state", ["waiting", "running", "ended"]), "State"),
    choice("sort", SORTS, "Order"),
  ),
  moreFilters(jobs),
  chips(),
];
