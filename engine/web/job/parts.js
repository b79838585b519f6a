// What the parts of a job's page have in common.

import { el } from "../core/dom.js";
import { number } from "../core/format.js";
import { clock, exact, fromLog, stamp } from "../core/time.js";
import { badge } from "../core/words.js";

/** @typedef {import("../core/dom.js").Child} Child */

const RIGHT_TO_LEFT = /([^\s(),;]*[\p{Script=Arabic}\p{Script=Hebrew}\p{Bidi_Control}][^\s(),;]*)/u;

/** Text of the server's, in which no name can reorder the words and numbers beside it. @param {string} text */
export const prose = (text) => text.split(RIGHT_TO_LEFT).map((part, index) => (index % 2 ? el("bdi", {}, part) : part));

/** A time of the log. Its date is left out if it is that of `before`. @param {string} time @param {string} [before] */
export const when = (time, before = "") =>
  el(
    "time",
    { datetime: time, title: `${exact(fromLog(time))} UTC` },
    (time.slice(0, 10) === before.slice(0, 10) ? clock : stamp)(fromLog(time)),
  );

/**
 * A list whose tail is folded away, unless that would hide just one.
 * @param {Child[]} items Each becomes an `li`. @param {number} shown @param {string} [kind] The class of the list.
 */
export function folded(items, shown, kind) {
  const list = (/** @type {Child[]} */ part) =>
    el(
      "ul",
      { class: kind },
      part.map((item) => el("li", {}, item)),
    );
  if (items.length <= shown + 1) return items.length > 0 && list(items);
  const rest = items.slice(shown);
  return [list(items.slice(0, shown)), el("details", {}, el("summary", {}, `${number(rest.length)} more`), list(rest))];
}

/** A job's state, with what it waits for or how it ended. @param {{ state: string, blocker?: string | null, outcome?: string | null }} job */
export function stateOf({ state, blocker, outcome }) {
  if (state === "ended") return outcome && outcome !== "unknown" ? badge(outcome) : badge(state);
  if (state === "running") return badge(state, blocker ? "running, short of pods" : state);
  return blocker ? badge(blocker, `${state}: ${blocker}`) : badge(state);
}
