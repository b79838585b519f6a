// Where the GPU-hours went, and why some were stranded.

import { el } from "../core/dom.js";
import { sum } from "../core/format.js";
import { BLOCKERS } from "../core/words.js";
import { byModel } from "./answers.js";
import { bars, swatch } from "./bars.js";
import { byCause } from "./causes.js";
import { groupName, hours, linked, share } from "./figures.js";
import { jobsOf } from "./window.js";

/** @typedef {import("./answers.js").Capacity} Capacity */
/** @typedef {import("./answers.js").CapacityRow} CapacityRow */

const WITH_GPUS = "1,2-8,9-64,65+";
const PARTS = [
  { name: "Allocated", tone: "--running", pattern: 0 },
  { name: "Stranded", tone: "--waiting", pattern: 1 },
  { name: "Idle", tone: "--scheduling", pattern: 0 },
  { name: "Down", tone: "--failed", pattern: 3 },
];

export const strandedIn = (/** @type {CapacityRow} */ row) => sum(Object.values(row.seconds.stranded));
const partsOf = (/** @type {CapacityRow} */ row) => [
  row.seconds.allocated,
  strandedIn(row),
  row.seconds.idle,
  row.seconds.down,
];

/** @param {Capacity} answer @param {string[]} blockers */
const waiters = (answer, blockers) => jobsOf(answer, { waited_for: blockers.join(","), size: WITH_GPUS, sort: "wait" });

/** @type {import("./panel.js").Report<Capacity>} */
export const capacity = {
  id: "capacity",
  title: "Where the GPU-hours went",
  counts:
    "Every hour of every GPU: allocated to a job, stranded (free while a job waited that could have used it), idle (nobody asked), or down.",
  from: byModel,
  draw(answer) {
    const { items, total } = answer;
    if (!items.length) return "There were no GPUs in this window.";
    const shown = items.length > 1 ? [total, ...items] : items;
    const name = (/** @type {CapacityRow} */ row) => (row === total ? "All models" : groupName(row.key, "known model"));
    const rows = shown.map((row) => {
      const values = partsOf(row);
      const hrefs = [
        jobsOf(answer, { model: row === total ? "any" : row.key, sort: "gpu-seconds" }),
        waiters(answer, Object.keys(row.seconds.stranded)),
      ];
      const segments = PARTS.map(({ name: part, ...look }, index) => ({
        ...look,
        value: values[index],
        href: values[index] ? hrefs[index] : null,
        text: `${part}: ${hours(values[index])} GPU-hours`,
      }));
      const figures = segments.map(({ value, href }) => [
        linked(href, hours(value)),
        el("small", {}, share(value, sum(values))),
      ]);
      return { name: el("bdi", {}, name(row)), segments, figures };
    });
    const over = total.seconds.overcommitted;
    return {
      chart: [
        bars(["GPU model", ...PARTS.map((part) => [swatch(part), part.name])], rows, { asShares: true }),
        over > 0 &&
          el(
            "p",
            { class: "aside" },
            `${hours(over)} of the allocated GPU-hours were beyond what the nodes are known to have had.`,
          ),
      ],
      lines: [
        [
          "model",
          ...[...PARTS.map((part) => part.name.toLowerCase()), "overcommitted"].map((part) => `${part}_gpu_hours`),
        ],
        ...items.map((row) => [
          name(row),
          ...[...partsOf(row), row.seconds.overcommitted].map((seconds) => seconds / 3600),
        ]),
      ],
    };
  },
};

/** @type {import("./panel.js").Report<Capacity>} */
export const stranded = {
  id: "stranded",
  title: "Why GPUs were stranded",
  counts:
    "The stranded GPU-hours, by what held back the waiting job; a bar leads to all GPU jobs that waited for that cause.",
  from: byModel,
  draw: (answer) =>
    strandedIn(answer.total)
      ? byCause("Cause", answer.total.seconds.stranded, BLOCKERS, (word) => waiters(answer, [word]))
      : "No GPU stood free while a job waited for one.",
};
