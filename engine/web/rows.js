// The rows of the timeline: the lanes that pass the filters, under their queues.

import { lastAtOrBefore, resources } from "./series.js";
import { state } from "./state.js";

export const LANE_HEIGHT = 21;
export const QUEUE_HEIGHT = 44;

export const laneId = ({ view, key }) => `${view}/${key}`;
export const matchesSearch = (key) => state.search.toLowerCase().split(/\s+/).every((word) => key.toLowerCase().includes(word));

const wasEver = (lane, wanted) =>
  lane.segments.some(({ tone }) => tone === wanted) || lane.marks.some(({ what }) => what === wanted);

/** Queues that use the charted resource come first, and those without jobs last. */
function grouped(resource) {
  const { lanes, queues } = state.timeline;
  const groups = new Map(queues.map((queue) => [queue.name, { queue, lanes: [] }]));
  for (const lane of lanes) {
    if (!matchesSearch(lane.key) || (state.state && !wasEver(lane, state.state))) continue;
    const name = lane.queue ?? "";
    if (!groups.has(name)) groups.set(name, { queue: null, lanes: [] });
    groups.get(name).lanes.push(lane);
  }
  const wanted = ([name, group]) => (!state.queue || name === state.queue) && (group.lanes.length || !(state.search || state.state));
  const uses = (queue) => queue?.resources[resource]?.used.some(([, value]) => value);
  const rank = ([name, group]) => (!group.lanes.length ? 3 : !name ? 2 : uses(group.queue) ? 0 : 1);
  return [...groups].filter(wanted).sort((a, b) => rank(a) - rank(b) || a[0].localeCompare(b[0]));
}

/** Each row has an `id`, a `top` and a `height`, and either a `lane` and its `header`, or a queue's `name`. */
export function layOut() {
  const known = state.timeline ? resources() : [];
  const resource = known.includes(state.resource) ? state.resource : known[0];
  const rows = [];
  let [height, shown] = [0, 0];
  const add = (row) => {
    rows.push(Object.assign(row, { top: height }));
    height += row.height;
    return row;
  };
  const began = (lane) => lane.segments[0]?.start ?? 0;
  for (const [name, { queue, lanes }] of state.timeline ? grouped(resource) : []) {
    const folded = state.folded.has(name);
    const header = add({ id: `queue:${name}`, name, queue, count: lanes.length, folded, height: QUEUE_HEIGHT });
    shown += lanes.length;
    if (!folded) {
      for (const lane of lanes.sort((a, b) => began(a) - began(b))) add({ id: laneId(lane), lane, header, height: LANE_HEIGHT });
    }
    header.bottom = height;
  }
  return { rows, height, shown, resource };
}

export const indexAt = (rows, y) => Math.max(0, lastAtOrBefore(rows, y, ({ top }) => top));

/** The header that stays in sight above its lanes, and how far the next one has pushed it up. */
export function pinned(rows, scroll) {
  const first = rows[indexAt(rows, scroll)];
  const row = first?.header ?? first;
  return row && { row, y: Math.min(0, row.bottom - scroll - QUEUE_HEIGHT) };
}
