// GPU-hours by blocker or by outcome.

import { el } from "../core/dom.js";
import { sum } from "../core/format.js";
import { colourOf } from "../core/words.js";
import { bars } from "./bars.js";
import { hours, linked, share } from "./figures.js";

/**
 * Largest first.
 * @param {string} noun @param {Record<string, number>} amounts GPU-seconds.
 * @param {Record<string, string>} meanings @param {(word: string) => string} jobs
 */
export function byCause(noun, amounts, meanings, jobs) {
  const [causes, whole] = [Object.entries(amounts).sort((a, b) => b[1] - a[1]), sum(Object.values(amounts))];
  const rows = causes.map(([word, value]) => ({
    name: [linked(jobs(word), word), el("span", { class: "meaning" }, meanings[word])],
    segments: [{ tone: colourOf(word), value, href: jobs(word), text: `${word}: ${hours(value)} GPU-hours` }],
    figures: [hours(value), share(value, whole)],
  }));
  return {
    chart: bars([noun, "GPU-hours", "Share"], rows),
    lines: [[noun.toLowerCase(), "gpu_hours"], ...causes.map(([word, value]) => [word, value / 3600])],
  };
}
