// Each queue's mean wait on one scale: as recorded, as the model replays it, and as it predicts it.

import { el, table } from "../core/dom.js";
import { number, plural } from "../core/format.js";
import { duration, SECOND, ticks } from "../core/time.js";
import { groupName } from "./figures.js";

/** @typedef {import("./whatif.js").Comparison} Comparison */
/** @typedef {import("./whatif.js").Figures} Figures */

export const WORLDS = /** @type {const} */ (["recorded", "replayed", "predicted"]);
const MOST_TICKS = 5;

/** @param {Figures} figures */
const extremes = ({ mean_wait: mean, range }) => range?.mean_wait ?? [mean, mean];

/** @param {Comparison} row */
const direction = ({ replayed, predicted, within_noise: isNoise }) =>
  isNoise ? "noise" : predicted.mean_wait < replayed.mean_wait ? "shorter" : "longer";

/** @param {Comparison} row */
function verdict(row) {
  const change = duration(Math.abs(row.predicted.mean_wait - row.replayed.mean_wait));
  const stuck = Math.round(row.predicted.never_admitted ?? 0);
  return [
    el(
      "b",
      {},
      { noise: "≈ Within the noise", shorter: `↓ ${change} shorter`, longer: `↑ ${change} longer` }[direction(row)],
    ),
    row.misses && el("span", { class: "caution" }, "Model misses the record"),
    stuck > 0 && el("span", { class: "caution" }, `${plural(stuck, "job")} never admitted`),
  ];
}

/** @param {Figures} figures */
function wait(figures) {
  const [low, high] = extremes(figures).map(duration);
  return [
    duration(figures.mean_wait),
    el("small", {}, low !== high && [el("span", {}, low), " ", el("span", {}, `to ${high}`)]),
  ];
}

/** @param {Comparison[]} queues @param {Comparison} total */
export function comparisons(queues, total) {
  const rows = queues.length > 1 ? [...queues, total] : queues;
  const ends = rows.flatMap((row) => WORLDS.flatMap((world) => extremes(row[world])));
  const longest = 1.02 * Math.max(1, ...ends);
  const levels = ticks(0, longest * SECOND, MOST_TICKS).map(({ time }) => time / SECOND);
  const percent = (/** @type {number} */ seconds) => `${(100 * seconds) / longest}%`;
  const at = (/** @type {string} */ name, /** @type {number} */ from, to = from) =>
    el("i", { class: name, style: { left: percent(from), width: to > from ? percent(to - from) : "" } });

  const plot = (/** @type {Comparison} */ { recorded, replayed, predicted }) =>
    el(
      "div",
      { class: "plot", "aria-hidden": true },
      levels.map((level) => at("rule", level)),
      at("band", ...extremes(replayed)),
      at("range replayed", ...extremes(replayed)),
      at("range predicted", ...extremes(predicted)),
      at("dot recorded", recorded.mean_wait),
      at("dot replayed", replayed.mean_wait),
      at("dot predicted", predicted.mean_wait),
    );
  const line = (/** @type {Comparison} */ row) => {
    const [before, after] = [row.replayed, row.predicted].map(({ preemptions }) => number(Math.round(preemptions)));
    return el(
      "tr",
      { class: row === total ? `${direction(row)} total` : direction(row) },
      el(
        "th",
        { scope: "row" },
        el("bdi", {}, row === total ? "All queues" : groupName(row.key, "queue")),
        el(
          "small",
          {},
          plural(row.recorded.jobs, "job"),
          (before !== "0" || after !== "0") && `, preemptions ${before}\xa0→\xa0${after}`,
        ),
      ),
      el("td", { class: "verdict" }, verdict(row)),
      el("td", { class: "drawn" }, plot(row)),
      WORLDS.map((world) => el("td", { class: "figure" }, el("i", { class: `dot ${world}` }), wait(row[world]))),
    );
  };
  const axis = levels.map((level) =>
    el("span", { style: { left: percent(level) } }, level ? duration(level).replace(".0s", "s") : "0"),
  );
  const headings = [
    "Queue",
    el("th", { class: "verdict" }, "Mean wait"),
    el("th", { class: "drawn" }, el("div", { class: "axis", "aria-hidden": true }, axis)),
    ["Recorded", "Replayed", "Predicted"].map((name) =>
      el("th", { class: "figure" }, el("i", { class: `dot ${name.toLowerCase()}` }), name),
    ),
  ];
  return el("div", { class: "comparisons" }, table(headings.flat(), rows.map(line)));
}
