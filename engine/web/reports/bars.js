// A table whose rows each have a bar under their name.

import { el, table } from "../core/dom.js";
import { sum } from "../core/format.js";
import { address, field } from "../core/state.js";

/** @typedef {import("../core/dom.js").Child} Child */
/** @typedef {{ tone: string, pattern?: number }} Look `tone` is a CSS variable, and `pattern` tells it apart without colour. */
/** @typedef {Look & { value: number, text: string, href?: string | null }} Segment */
/** @typedef {{ name: Child, segments: Segment[], figures: Child[] }} Bar */

/** @param {Look} look */
const painted = ({ tone, pattern = 0 }) => ({ class: `paint pattern-${pattern}`, style: { "--tone": `var(${tone})` } });

/** @param {Look} look */
export const swatch = (look) => el("i", painted(look));

/** The keyboard reaches the same links in a table. @param {Segment} segment @param {"width" | "height"} side @param {number} whole */
export function mark({ value, text, href, ...look }, side, whole) {
  const paint = painted(look);
  const style = { ...paint.style, [side]: `${(100 * value) / whole}%` };
  return (
    value > 0 &&
    el(href ? "a" : "span", {
      ...paint,
      style,
      href,
      tabindex: -1,
      role: href ? null : "img",
      "aria-label": text,
      title: side === "width" ? text : null,
    })
  );
}

/** With `asShares`, each bar has the full width. @param {Child[]} headings @param {Bar[]} rows @param {{ asShares?: boolean }} [scale] */
export function bars([first, ...headings], rows, { asShares = false } = {}) {
  const lengths = rows.map(({ segments }) => sum(segments.map(({ value }) => value)));
  const longest = Math.max(...lengths);
  const row = (/** @type {Bar} */ { name, segments, figures }, /** @type {number} */ index) =>
    el(
      "tr",
      {},
      el(
        "th",
        { scope: "row" },
        name,
        el(
          "div",
          { class: "bar" },
          segments.map((each) => mark(each, "width", asShares ? lengths[index] : longest)),
        ),
      ),
      figures.map((figure) => el("td", { class: "figure" }, figure)),
    );
  return el(
    "div",
    { class: "bars" },
    table([first, ...headings.map((text) => el("th", { class: "figure" }, text))], rows.map(row)),
  );
}

/** Whether a long list of these is shown whole. @param {string} nouns */
export const isUnfolded = (nouns) => field(nouns) === "all";

/** @param {string} nouns @param {number} count */
export const unfolder = (nouns, count) =>
  el(
    "a",
    { class: "more", href: address({ [nouns]: isUnfolded(nouns) ? "" : "all" }) },
    isUnfolded(nouns) ? `Show fewer ${nouns}` : `Show all ${count} ${nouns}`,
  );
