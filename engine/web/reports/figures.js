// The figures of reports as text, and the names of a report's groups.

import { el } from "../core/dom.js";
import { isForeign } from "../core/links.js";

export const NONE = "(none)";
const MONEY = new Intl.NumberFormat("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** @param {number[]} values */
export const sum = (values) => values.reduce((all, each) => all + each, 0);

/** @param {number} value */
export const fixed = (value) => (value > 0 && value < 0.005 ? "<0.01" : MONEY.format(value));

/** @param {number} seconds */
export const hours = (seconds) => (seconds ? fixed(seconds / 3600) : "0");

/** A part never reads as nothing or as all. @param {number} part @param {number} whole */
export function share(part, whole) {
  const rounded = whole && Math.round((1000 * part) / whole) / 10;
  return `${rounded === 0 && part > 0 ? "<0.1" : rounded === 100 && whole - part > 1e-6 ? ">99.9" : rounded.toFixed(1)}%`;
}

/** @param {string} key @param {string} noun What `(none)` is the lack of. */
export const groupName = (key, noun) =>
  isForeign(key) ? "Other teams, hidden from you" : key === NONE ? `No ${noun}` : key;

/** Text, which is a link if there are jobs behind it. @param {string | null | undefined} href @param {import("../core/dom.js").Child} text */
export const linked = (href, text) => el(href ? "a" : "span", { href }, el("bdi", {}, text));
