// What if: the window's jobs played again under other settings. A run takes seconds, so only the user starts one.

import { el, uncertain } from "../core/dom.js";
import { number } from "../core/format.js";
import { lacking } from "../core/source.js";
import { fromLog, stretch } from "../core/time.js";
import { inWindow } from "./answers.js";
import { comparisons, WORLDS } from "./whatif_chart.js";
import { askedEdits, whatIfForm } from "./whatif_form.js";

/** @template T @typedef {import("../core/source.js").Source<T>} Source */
/** @typedef {{ jobs: number, mean_wait: number, p50_wait: number, p90_wait: number, preemptions: number, never_admitted?: number, range?: Record<string, [number, number]> }} Figures */
/** @typedef {{ key: string, recorded: Figures, replayed: Figures, predicted: Figures, misses: boolean, within_noise: boolean }} Comparison */
/** @typedef {import("./answers.js").Answer & { since: string, until: string, summary: string, cautions: string[], changes: string[], queues: Comparison[], total: Comparison, seeds: number, unmodelled: string[], assumptions: string[], delays: Record<string, number> }} WhatIf */

/** @type {Source<{ applies: boolean, quotas: Record<string, number> }>} */
const settings = inWindow("whatif/quotas", () => ({}));
/** @type {Source<WhatIf>} */
const run = inWindow("whatif", () => (askedEdits().length ? { set: askedEdits() } : null), { once: true });

/** @param {string} title @param {string[]} items */
const list = (title, items) =>
  items.length > 0 && [
    el("h4", {}, title),
    el(
      "ul",
      {},
      items.map((text) => el("li", {}, text[0].toUpperCase() + text.slice(1))),
    ),
  ];

/** A line for each queue and world, with what qualifies it. @param {WhatIf} answer @returns {import("./csv.js").Lines} */
const lines = ({ queues, total, changes }) => [
  "queue waits jobs mean_wait_seconds mean_wait_low_seconds mean_wait_high_seconds wait_p50_seconds wait_p90_seconds preemptions never_admitted model_misses within_noise changes".split(
    " ",
  ),
  ...[...queues, total].flatMap((row) =>
    WORLDS.map((world) => {
      const {
        jobs,
        mean_wait: mean,
        range,
        p50_wait: p50,
        p90_wait: p90,
        preemptions,
        never_admitted: stuck,
      } = row[world];
      const [low, high] = range?.mean_wait ?? [null, null];
      const said = [...[row.misses, row.within_noise].map((is) => (is ? "yes" : "no")), changes.join("; ")];
      const qualifiers = world === "predicted" ? said : [null, null, null];
      return [row.key, world, jobs, mean, low, high, p50, p90, preemptions, stuck ?? 0, ...qualifiers];
    }),
  ),
];

/** @param {WhatIf} answer */
function draw(answer) {
  const { cautions, summary, seeds, since, until } = answer;
  const delays = Object.entries(answer.delays).map(
    ([name, seconds]) => `${name.replaceAll("_", " ")}: ${number(seconds)}s`,
  );
  const chart = el(
    "div",
    { class: "prediction" },
    cautions.map((text) => el("p", { class: "banner warning", role: "alert" }, text)),
    el("p", { class: "sentence", role: "status" }, summary.slice(cautions.join(" ").length).trim()),
    uncertain(answer.notes),
    comparisons(answer.queues, answer.total),
    el(
      "p",
      { class: "aside" },
      `Replayed is the model under the recorded settings. Each line spans ${seeds} runs. A prediction whose line reaches the shaded band is within the noise, and is drawn hollow. `,
      `The jobs are those of ${stretch(fromLog(since), fromLog(until))} UTC.`,
    ),
    el(
      "details",
      {},
      el("summary", {}, "What was changed, assumed and left out"),
      list("Changed", answer.changes),
      list("Assumed", answer.assumptions),
      list("Left out", answer.unmodelled),
      list("Median delays, taken from the log", delays),
    ),
  );
  return { chart, lines: lines(answer) };
}

function obstacle() {
  if (run.refusal) return lacking(run);
  if (!askedEdits().length) return [];
  return el(
    "p",
    { class: "playing", role: "status" },
    el("progress", { "aria-hidden": true }),
    "Playing the window's jobs again. This can take a while.",
  );
}

/** @type {import("./panel.js").Report<WhatIf>} */
export const whatIf = {
  id: "whatif",
  title: "What if",
  counts: "The window's jobs, played again in a model of Kueue under other settings. Nothing changes in the cluster.",
  from: run,
  wide: true,
  isAbsent: () => !askedEdits().length && !(settings.answer ?? settings.latest)?.applies,
  controls: () => settings.answer?.applies && whatIfForm(settings.answer.quotas, run),
  obstacle,
  draw,
};
