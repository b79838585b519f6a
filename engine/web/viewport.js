// The stretch of time on the screen, and the ways to move it.

import { clamp } from "./format.js";
import { cursorTime, state, update } from "./state.js";

const SHORTEST = 20;
const MARGIN = 0.015;

function padded(from, to) {
  const margin = Math.max((to - from) * MARGIN, SHORTEST);
  return [from - margin, to + margin];
}

export const visible = () => state.range ?? padded(state.timeline.start, state.timeline.end);

export function span() {
  const [from, to] = visible();
  return to - from;
}

/** A range of that length and start, or the nearest one within the log. */
function within(from, length) {
  const [first, last] = padded(state.timeline.firstTime, state.timeline.lastTime);
  const kept = clamp(length, SHORTEST, last - first);
  const start = clamp(from, first, last - kept);
  return [start, start + kept];
}

export function pan(by) {
  if (state.timeline) update({ range: within(visible()[0] + by, span()) });
}

/** A factor below 1 zooms in. The time `around` stays where it is; by default that is the cursor. */
export function zoom(factor, around = cursorTime()) {
  if (!state.timeline) return;
  const [from, to] = visible();
  const fixed = around >= from && around <= to ? around : (from + to) / 2;
  const limited = Math.max(factor, SHORTEST / span());
  update({ range: within(fixed - (fixed - from) * limited, span() * limited) });
}

/** The change that puts the cursor at a time, and brings that time into sight. */
export function cursorTo(time) {
  if (!state.timeline) return { at: time, live: false };
  const at = clamp(time, state.timeline.firstTime, state.timeline.lastTime);
  const [from, to] = visible();
  return { at, live: false, range: at < from || at > to ? within(at - span() / 2, span()) : state.range };
}

/** The change that shows the log's end at the present zoom. */
export const toEnd = () => ({ at: null, range: state.range && state.timeline && within(Infinity, span()) });
