// What the address asks of the list of jobs.

import { log, outside } from "../core/log.js";
import { field } from "../core/state.js";
import { noTime, parseTime, toLog, toMoment } from "../core/time.js";

/** @param {string} value */
const either = (value) => value.split(",").join(" or ");

/** @param {string} model */
function held(model) {
  const odd = { any: "Held GPUs", "(none)": "Held GPUs of no known model", "no-gpu": "Ran pods without GPUs" };
  return Object.entries(odd).find(([each]) => each === model)?.[1] ?? `Held ${either(model)} GPUs`;
}

/** Each filter, with what it means in plain words. @type {Record<string, (value: string) => string>} */
export const FILTERS = {
  state: (value) => `State ${either(value)}`,
  blocker: (value) => `Blocked by ${either(value)}`,
  outcome: (value) => `Last outcome ${either(value)}`,
  namespace: (value) => `In namespace ${either(value)}`,
  queue: (value) => (value === "(none)" ? "In no queue" : `In queue ${either(value)}`),
  selector: (value) => `Labelled ${value}`,
  waited_for: (value) => (value === "any" ? "Had a wait" : `Had a wait blocked by ${either(value)}`),
  ended_by: (value) => `Had an ending: ${either(value)}`,
  lost_to: (value) => `Lost work: ${either(value)}`,
  model: held,
  size: (value) => (value === "0" ? "Asked for no GPU" : `Asked for ${either(value)} GPU${value === "1" ? "" : "s"}`),
};

export const chosenFilters = () => Object.keys(FILTERS).filter(field);

/** The `since` of all that is kept. Record 0 is ahead even of the jobs that had ended when the recording began. */
export function allTime() {
  const extent = log();
  return extent?.cut ? toLog(extent.first) : "0";
}

/** A field that is a time. Null for a record's number, for nothing, and for what cannot be read. @param {string} name */
export const timeIn = (name) => parseTime(field(name));

const ENDS = ["since", "until"];

/** The times that cannot be read, for which nothing is asked. */
export const mistakes = () => ENDS.map(field).flatMap((typed) => (toMoment(typed) === null ? noTime(typed) : []));

/** A period may begin ahead of the log, and be no mistake. */
export function strayEnd() {
  const [since, until] = ENDS.map(timeIn);
  return outside(until) || (since !== null && since > (log()?.last ?? since) && outside(since));
}

/** Those of the route. */
export function parameters() {
  return {
    ...Object.fromEntries([...Object.keys(FILTERS), "sort"].map((name) => [name, field(name)])),
    since: toMoment(field("since")),
    until: toMoment(field("until")),
  };
}
