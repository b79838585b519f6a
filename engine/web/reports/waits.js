// How long jobs waited: by queue, by size, and the worst.

import { el } from "../core/dom.js";
import { number, plural } from "../core/format.js";
import { fullName, jobAddress } from "../core/links.js";
import { duration } from "../core/time.js";
import { byQueue, longest } from "./answers.js";
import { bars, isUnfolded, swatch, unfolder } from "./bars.js";
import { groupName, linked } from "./figures.js";
import { jobsOf } from "./window.js";

/** @typedef {import("./answers.js").Usage} Usage */
/** @typedef {{ name: string, waits: import("./answers.js").Waits, filter: Record<string, string> }} Group */

const MOST_QUEUES = 10;
const NO_WAITS = "No job waited in this window.";
const [MEDIAN, MOST] = [{ tone: "--waiting" }, { tone: "--waiting", pattern: 1 }];
/** In order, which an object would not keep for "0" and "1". */
const SIZES = new Map([
  ["0", "No GPU"],
  ["1", "Up to 1 GPU"],
  ["2-8", "2 to 8 GPUs"],
  ["9-64", "9 to 64 GPUs"],
  ["65+", "65 or more GPUs"],
]);

/** @param {Usage} usage @param {string} noun @param {Group[]} groups */
function drawWaits(usage, noun, groups) {
  const rows = groups.map(({ name, waits, filter }) => {
    const [p50, p90, max] = [waits.p50 ?? 0, waits.p90 ?? 0, waits.max ?? 0];
    const href = jobsOf(usage, { ...filter, waited_for: "any", sort: "wait" });
    return {
      name: linked(href, name),
      segments: [
        { ...MEDIAN, value: p50, href, text: `Half waited up to ${duration(p50)}` },
        { ...MOST, value: p90 - p50, href, text: `9 in 10 waited up to ${duration(p90)}` },
      ],
      figures: [
        [
          number(waits.count),
          waits.still_waiting > 0 &&
            el("small", { title: "Still waiting at the window's end" }, `${number(waits.still_waiting)} open`),
        ],
        ...[p50, p90, max].map(duration),
      ],
    };
  });
  return {
    chart: bars([noun, "Waits", [swatch(MEDIAN), "Median"], [swatch(MOST), "9 in 10"], "Longest"], rows),
    lines: [
      [noun.toLowerCase(), "waits", "still_waiting", "wait_p50_seconds", "wait_p90_seconds", "wait_max_seconds"],
      ...groups.map(({ name, waits }) => [name, waits.count, waits.still_waiting, waits.p50, waits.p90, waits.max]),
    ],
  };
}

/** @type {import("./panel.js").Report<Usage>} */
export const waitsByQueue = {
  id: "waits-by-queue",
  title: "Waits by queue",
  counts:
    "Each wait to start that overlaps the window, from its own beginning; one that is still open counts up to the window's end.",
  from: byQueue,
  draw(usage) {
    const queues = usage.items
      .filter(({ waits }) => waits.count)
      .sort((a, b) => (b.waits.p90 ?? 0) - (a.waits.p90 ?? 0));
    if (!queues.length) return NO_WAITS;
    const shown = isUnfolded("queues") ? queues : queues.slice(0, MOST_QUEUES);
    const { chart, lines } = drawWaits(
      usage,
      "Queue",
      shown.map(({ key, waits }) => ({ name: groupName(key, "queue"), waits, filter: { queue: key } })),
    );
    return { chart: [chart, queues.length > MOST_QUEUES && unfolder("queues", queues.length)], lines };
  },
};

/** @type {import("./panel.js").Report<Usage>} */
export const waitsBySize = {
  id: "waits-by-size",
  title: "Waits by size",
  counts: "The same waits as by queue, by how many GPUs the job asked for at once.",
  from: byQueue,
  draw(usage) {
    const sizes = usage.total.waits_by_size;
    const groups = [...SIZES]
      .filter(([size]) => size in sizes)
      .map(([size, name]) => ({ name, waits: sizes[size], filter: { size } }));
    return groups.length ? drawWaits(usage, "Size", groups) : NO_WAITS;
  },
};

/** @type {import("./panel.js").Report<import("./answers.js").Jobs>} */
export const worstWaits = {
  id: "worst-waits",
  title: "The worst waits",
  counts:
    "The jobs with such a wait, by all their waiting up to the window's end: earlier waits and time spent suspended count too, and time run short of pods does not.",
  from: longest,
  draw(answer) {
    const { items, matched } = answer;
    if (!items.length) return NO_WAITS;
    const rows = items.map(({ key, kind, created, queue, state, gpus, wait_seconds: value }) => {
      const href = jobAddress(fullName({ key, kind }), created);
      return {
        name: [linked(href, key), queue && el("bdi", { class: "meaning" }, queue)],
        segments: [{ ...MEDIAN, value, href, text: `Waited ${duration(value)}` }],
        figures: [number(gpus), [duration(value), state === "waiting" && el("small", {}, "so far")]],
      };
    });
    const all = jobsOf(
      { since: answer.since ?? byQueue.answer?.since ?? null, until: answer.until },
      { waited_for: "any", sort: "wait" },
    );
    return {
      chart: [
        bars(["Job and queue", "GPUs", "Waited"], rows),
        matched > items.length &&
          el("a", { class: "more", href: all }, `List all ${plural(matched, "job")} that waited`),
      ],
      lines: [
        ["job", "kind", "created", "queue", "state", "gpus", "lifetime_wait_seconds"],
        ...items.map((job) => [job.key, job.kind, job.created, job.queue, job.state, job.gpus, job.wait_seconds]),
      ],
    };
  },
};
