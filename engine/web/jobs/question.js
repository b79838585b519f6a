// What the address asks of the list of jobs.

import { log } from "../core/log.js";
import { field } from "../core/state.js";
import { noTime, parseTime, stamp, toLog } from "../core/time.js";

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

/** @param {string} name */
const isReadable = (name) => /^\d*$/.test(field(name)) || timeIn(name) !== null;

/** The times that cannot be read, for which nothing is asked. */
export const mistakes = () => ["since", "until"].filter((name) => !isReadable(name)).map((name) => noTime(field(name)));

/** What to say of times at which the log has nothing. @param {{ first: number, last: number }} extent */
export function outside({ first, last }) {
  const [since, until] = [timeIn("since"), timeIn("until")];
  const late = [since, until].find((time) => time !== null && time > last);
  if (late) return `${stamp(late)} is after the log's end, at ${stamp(last)} UTC.`;
  return until !== null && until < first && `${stamp(until)} is before the log's start, at ${stamp(first)} UTC.`;
}

/** Those of the route. The server would take a time without a zone as one of its own zone. */
export function parameters() {
  const moment = (/** @type {string} */ name) => {
    const time = timeIn(name);
    return time === null ? field(name) : toLog(time);
  };
  return {
    ...Object.fromEntries([...Object.keys(FILTERS), "sort"].map((name) => [name, field(name)])),
    since: moment("since"),
    until: moment("until"),
  };
}
