// The figures of reports as text, and the names of a report's groups.

import { el } from "../core/dom.js";
import { fixed } from "../core/format.js";
import { isForeign } from "../core/links.js";

export const NONE = "(none)";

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
