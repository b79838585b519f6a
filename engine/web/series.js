// Reading the timeline's step series and segments at a time.

import { amount, isGpu, quantity } from "./format.js";
import { state } from "./state.js";

const THINNED_FROM = 300;

/** The index of the last entry whose `start` is at or before a value; -1 if there is none. */
export function lastAtOrBefore(entries, value, start) {
  let [low, high] = [0, entries.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (start(entries[middle]) <= value) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

const valueAt = (points, time) => points[lastAtOrBefore(points, time, ([t]) => t)]?.[1] ?? null;

export function segmentAt({ segments }, time) {
  const segment = segments[lastAtOrBefore(segments, time, ({ start }) => start)];
  return segment && (time < segment.end || (time === segment.end && time === state.timeline.end)) ? segment : null;
}

export const isLoaded = (time) => time >= state.timeline.start && time <= state.timeline.end;

export const isThinned = ({ waiting, resources }) =>
  [waiting, ...Object.values(resources).map(({ used }) => used)].some((points) => points.length >= THINNED_FROM);

export function resources() {
  const names = new Set(state.timeline.queues.flatMap((queue) => Object.keys(queue.resources)));
  return [...names].sort((a, b) => isGpu(b) - isGpu(a) || (b === "cpu") - (a === "cpu") || a.localeCompare(b));
}

/** A queue at a time, as in "12 / 16 GPUs · 3 waiting". A thinned series gives only about that. */
export function reading(queue, resource, time) {
  if (!queue || !isLoaded(time)) return "";
  const { used = [], quota = [] } = queue.resources[resource] ?? {};
  const [use, limit] = [valueAt(used, time) ?? 0, valueAt(quota, time)];
  const held = resource && (limit === null ? quantity(resource, use) : `${amount(resource, use)} / ${quantity(resource, limit)}`);
  return `${isThinned(queue) ? "≈ " : ""}${held ? `${held} · ` : ""}${valueAt(queue.waiting, time) ?? 0} waiting`;
}
