// A row at a time, in words: for the tooltip and for the line that screen readers hear.

import { clock, duration, plural } from "./format.js";
import { isCut, isLoaded, reading, segmentAt } from "./series.js";
import { state } from "./state.js";

export function describe(row, resource, time) {
  if (!row.lane) {
    const name = row.name ? `Queue ${row.name}` : "No queue";
    return [name, reading(row.queue, resource, time), plural(row.count, "job") + (row.folded ? ", folded" : "")].filter(Boolean);
  }
  const segment = segmentAt(row.lane, time);
  if (!segment) return [row.lane.key, isLoaded(time) ? `Not seen at ${clock(time)}` : "The cursor is outside this stretch"];
  const length = `${isCut(segment) ? "at least " : ""}${duration((segment.end - segment.start) / 1000)}`;
  return [row.lane.key, `${segment.state} for ${length}`, `${clock(segment.start)} to ${clock(segment.end)}`];
}

export const describeMark = ({ what, t, seq }) => `${what === "preemption" ? "Preempted" : "Restarted"} at ${clock(t, 3)} (record ${seq})`;

export function describeGaps(time, reach) {
  const gaps = state.timeline.gaps.filter(({ start, end }) => time >= start - reach && time <= (end ?? Infinity) + reach);
  const all = (field) => [...new Set(gaps.map((gap) => gap[field]))].join(", ");
  return gaps.length ? [`Gap in the recording of ${all("kind")}: ${all("reason")}`] : [];
}
