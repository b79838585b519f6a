// The rows of the timeline: the lanes under their queues.

import { field } from "../core/state.js";

/** @import { Lane, Lanes, Queue } from "./answers.js" */
/** @typedef {{ id: string, top: number, height: number, bottom: number, name: string, queue?: Queue, count: number, isFolded: boolean, lane?: undefined }} Header */
/** @typedef {{ id: string, top: number, height: number, lane: Lane, header: Header }} LaneRow */
/** @typedef {Header | LaneRow} Row */
/** @typedef {ReturnType<typeof layOut>} Layout */

export const LANE_HEIGHT = 21;
export const QUEUE_HEIGHT = 44;
const NO_QUEUE = "-"; // In the address. No queue can have that name.

export const rowId = (/** @type {Lane} */ lane) => String(lane.id);
const folded = () => field("folded").split(",").filter(Boolean);

/** The address's `folded` with a queue folded or not. @param {string} name @param {boolean} isFolded */
export function folding(name, isFolded) {
  const others = folded().filter((each) => each !== (name || NO_QUEUE));
  return (isFolded ? [...others, name || NO_QUEUE] : others).join(",");
}

/** @param {Queue} queue */
export const isInUse = ({ waiting, resources }) =>
  [waiting, ...Object.values(resources).map(({ used }) => used)].some((steps) => steps.some(([, value]) => value));

/** Queues by name; then the jobs without one; then parents, and other queues in use that have no lane. @param {Lane[]} lanes @param {Queue[]} queues */
function grouped(lanes, queues) {
  const groups = Map.groupBy(lanes, (lane) => lane.queue ?? "");
  const shown = field("search") || field("state") ? [] : queues.filter(isInUse).map(({ name }) => name);
  for (const name of shown) if (!groups.has(name) && [name, ""].includes(field("queue"))) groups.set(name, []);
  const rank = (/** @type {[string, Lane[]]} */ [name, members]) => (members.length ? Number(!name) : 2);
  return [...groups].sort((a, b) => rank(a) - rank(b) || (a[0] < b[0] ? -1 : 1));
}

/** @param {Lanes | null} answer @param {Lane | null} chosen It has a row whatever the filters and the range. */
export function layOut(answer, chosen) {
  const { lanes = [], queues = [] } = answer ?? {};
  const isMissing = answer && chosen && !lanes.some((lane) => rowId(lane) === rowId(chosen));
  const byName = new Map(queues.map((queue) => [queue.name, queue]));
  /** @type {Row[]} */
  const rows = [];
  let top = 0;
  for (const [name, members] of grouped(isMissing ? [...lanes, chosen] : lanes, queues)) {
    // A match must not be hidden.
    const isFolded = !field("search") && folded().includes(name || NO_QUEUE);
    const [id, queue, count] = [`queue ${name}`, byName.get(name), members.length];
    const header = { id, top, height: QUEUE_HEIGHT, bottom: 0, name, queue, count, isFolded };
    rows.push(header);
    top += QUEUE_HEIGHT;
    for (const lane of members.sort((a, b) => a.first - b.first || a.id - b.id)) {
      if (isFolded && !(chosen && rowId(lane) === rowId(chosen))) continue;
      rows.push({ id: rowId(lane), top, height: LANE_HEIGHT, lane, header });
      top += LANE_HEIGHT;
    }
    header.bottom = top;
  }
  return { rows, height: top };
}

/** The index of the row at a height. @param {Row[]} rows @param {number} y */
export function indexAt(rows, y) {
  let [low, high] = [1, rows.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (rows[middle].top <= y) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The header that stays in sight above its lanes, and how far the next one has pushed it up. @param {Row[]} rows @param {number} scroll */
export function pinned(rows, scroll) {
  const first = rows.at(indexAt(rows, scroll));
  const row = first?.lane ? first.header : first;
  return row && { row, y: Math.min(0, row.bottom - scroll - QUEUE_HEIGHT) };
}
