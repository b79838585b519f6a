// Stacked columns over time.

import { el } from "../core/dom.js";
import { sum } from "../core/format.js";
import { mark } from "./bars.js";

/** @typedef {{ label: string, partial: boolean, segments: import("./bars.js").Segment[] }} Column */

const MOST_LABELS = 6;
const TICK = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** Round values from 0 up to one that is at least `most`. @param {number} most */
function levels(most) {
  const power = 10 ** Math.floor(Math.log10(most / 5));
  const step = power * ([1, 2, 5].find((each) => most / (each * power) <= 5) ?? 10);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

/** @param {Column[]} all Some must have a value. @param {string} unit */
export function columns(all, unit) {
  const lines = levels(Math.max(...all.map(({ segments }) => sum(segments.map(({ value }) => value)))));
  const [top, every] = [lines[lines.length - 1], Math.ceil(all.length / MOST_LABELS)];
  const column = (/** @type {Column} */ { label, partial, segments }, /** @type {number} */ index) =>
    el(
      "div",
      { class: partial ? "column partial" : "column" },
      segments.map((each) => mark(each, "height", top)),
      el(
        "div",
        { class: "foot" },
        el("b", {}, partial && "*"),
        index % every === 0 && el("span", { class: all.length > 3 && (index / every) % 2 ? "minor" : null }, label),
      ),
    );
  return el(
    "figure",
    { class: "columns" },
    el("figcaption", {}, unit),
    lines.map((level) =>
      el("div", { class: "level", style: { bottom: `${(100 * level) / top}%` } }, el("span", {}, TICK.format(level))),
    ),
    all.map(column),
  );
}
