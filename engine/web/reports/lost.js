// Work that was thrown away, by outcome.

import { OUTCOMES } from "../core/words.js";
import { byQueue } from "./answers.js";
import { byCause } from "./causes.js";
import { jobsOf } from "./window.js";

/** @type {import("./panel.js").Report<import("./answers.js").Usage>} */
export const lost = {
  id: "lost",
  title: "Work lost",
  counts:
    "The GPU-hours in the window of pods that failed or were cut short, counted in full even if the job had saved a checkpoint.",
  from: byQueue,
  draw: (usage) =>
    Object.keys(usage.total.lost_gpu_seconds).length
      ? byCause("Outcome", usage.total.lost_gpu_seconds, OUTCOMES, (word) =>
          jobsOf(usage, { lost_to: word, model: "any", sort: "gpu-seconds" }),
        )
      : "No GPU time was thrown away in this window.",
};
