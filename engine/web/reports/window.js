// The window that all reports share, as the address gives it.

import { el, options, VERBATIM } from "../core/dom.js";
import { log } from "../core/log.js";
import { addressOf, field, go } from "../core/state.js";
import { DAY, exact, HOUR, MINUTE, noTime, parseTime, stamp, toLog } from "../core/time.js";

/** @typedef {{ since: string | null, until: string | null }} Stretch Times as the server writes them. */

/** @type {[string, number][]} */
const LENGTHS = [
  ["minute", MINUTE],
  ["5 minutes", 5 * MINUTE],
  ["hour", HOUR],
  ["24 hours", DAY],
  ["7 days", 7 * DAY],
  ["30 days", 30 * DAY],
  ["90 days", 90 * DAY],
];
const ZONES = [
  ...new Set(["UTC", Intl.DateTimeFormat().resolvedOptions().timeZone, ...Intl.supportedValuesOf("timeZone")]),
];

const ends = () => ["since", "until"].map((name) => parseTime(field(name)));

/** Why there is no window, if there is none. */
export function fault() {
  const [[since, until], extent] = [ends(), log()];
  const unread = [field("since"), field("until")].find((typed) => typed && parseTime(typed) === null);
  if (unread) return noTime(unread);
  if (since !== null && until !== null && since >= until) return "The window must end after it begins.";
  if (extent && ((since ?? -Infinity) > extent.last || (until ?? Infinity) < extent.first))
    return `The window lies outside the log, which reaches from ${stamp(extent.first)} to ${stamp(extent.last)} UTC.`;
  return null;
}

/** The window as a route takes it. */
export function asked() {
  const [since, until] = ends().map((time) => (time === null ? null : toLog(time)));
  return { since, until };
}

/** How much of the log the window has, in microseconds. */
export function length() {
  const [[since, until], { first, last }] = [ends(), log() ?? { first: 0, last: 0 }];
  return Math.min(until ?? last, last) - Math.max(since ?? first, first);
}

export const zone = () => field("timezone") || "UTC";

/** The address of the jobs behind a figure. @param {Stretch} summed @param {Record<string, string>} filters */
export const jobsOf = ({ since, until }, filters) =>
  addressOf({ page: "jobs", since: since ?? "", until: until ?? "", ...filters });

/** A control that writes to a field of the address. @param {string} name @returns {(event: { target: HTMLInputElement }) => void} */
export const writing = (name) => (event) => go({ [name]: event.target.value.trim() });

export function windowControls() {
  const { first, last } = log() ?? { first: 0, last: 0 };
  const choices = [
    ...LENGTHS.filter(([, span]) => span < last - first)
      .slice(-3)
      .map(([text, span]) => ({ text: `Last ${text}`, since: exact(last - span), until: exact(last) })),
    { text: "Whole log", since: "", until: "" },
  ];
  const end = (/** @type {string} */ name, /** @type {string} */ label, /** @type {number} */ otherwise) =>
    el(
      "label",
      {},
      label,
      el("input", { value: field(name), placeholder: stamp(otherwise), ...VERBATIM, change: writing(name) }),
    );
  return el(
    "div",
    { class: "window" },
    el(
      "div",
      { class: "choices", role: "group", "aria-label": "Window, counted back from the log's end" },
      choices.map(({ text, since, until }) =>
        el(
          "button",
          {
            "aria-pressed": since === field("since") && until === field("until"),
            click: () => go({ since, until, live: until ? "" : field("live") }),
          },
          text,
        ),
      ),
    ),
    end("since", "From (UTC)", first),
    end("until", "To (UTC)", last),
    el(
      "label",
      {},
      "Days begin in",
      el(
        "select",
        { change: writing("timezone") },
        options(
          ZONES.map((name) => [name, name]),
          zone(),
        ),
      ),
    ),
  );
}
