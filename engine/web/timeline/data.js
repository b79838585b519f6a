// The lanes of the range, and the queues' readings at the cursor.

import { get, inCluster, Refusal } from "../core/api.js";
import { log } from "../core/log.js";
import { field } from "../core/state.js";
import { toLog } from "../core/time.js";
import { asking } from "./stage.js";
import { cursorParameter, extent, isLive, liveRange, range, reach } from "./viewport.js";

/** @import { Lanes, Reading, Readings, Steps } from "./answers.js" */
/** @import { Source } from "../core/source.js" */

/** Among the resources: all GPUs, of any vendor and however they are asked for. */
export const GPUS = "gpus";
export const FILTERS = ["search", "queue", "state"];
const MOST_LANES = 5000;
const SLACK = 0.1;
const EXPIRED = 410;
const SETTLE_RANGE = 150;
const SETTLE_CURSOR = 40;

export const isFiltered = () => FILTERS.some(field);
const filters = () => Object.fromEntries(FILTERS.map((name) => [name, field(name)]));

/** @param {number} since @param {import("../core/api.js").Parameters} [more] */
const lanesSince = (since, more) =>
  inCluster("lanes", { ...filters(), since: toLog(Math.max(since, extent().first)), limit: MOST_LANES, ...more });

/** Under Live the range slides, but the question stays the one that was first asked. */
let followed = { question: "", url: "" };

function lanesUrl() {
  const [now, { first, last }] = [range(), extent()];
  const question = isLive() ? inCluster("lanes", { ...filters(), from: field("from"), to: field("to") }) : "";
  if (question !== followed.question) followed = { question, url: question && lanesSince(now?.from ?? first) };
  if (question) return followed.url;
  return now && now.from <= last && now.to >= first
    ? lanesSince(now.from, { until: toLog(Math.min(now.to, last)) })
    : null;
}

/** The changes are those of a window with the same start. Once the range has slid well past that, all is asked anew. @param {Lanes} before @param {string} url @param {AbortSignal} signal @returns {Promise<Lanes>} */
async function withChanges(before, url, signal) {
  if (!isLive()) return get(url, signal);
  const { from, to } = liveRange(log()?.last ?? before.last);
  const anew = () => get(lanesSince(from), signal);
  if (from - before.start > SLACK * (to - from)) return anew();
  try {
    /** @type {Lanes} */
    const changes = await get(lanesSince(before.start, { changed_after: before.seq }), signal);
    if (changes.matched > MOST_LANES !== before.matched > MOST_LANES) return anew();
    const replaced = new Set([...changes.gone, ...changes.lanes.map(({ id }) => id)]);
    const [all, start] = [
      [...before.lanes.filter(({ id }) => !replaced.has(id)), ...changes.lanes],
      liveRange(changes.last).from,
    ];
    const lanes = all.filter(({ ended }) => (ended ?? Infinity) >= start);
    return { ...changes, lanes, matched: changes.matched > MOST_LANES ? changes.matched : lanes.length };
  } catch (error) {
    if (error instanceof Refusal && error.status === EXPIRED) return anew();
    throw error;
  }
}

/** @type {Source<Lanes>} */
export const loaded = asking(
  { url: lanesUrl, settle: SETTLE_RANGE, renew: withChanges },
  ({ last }) => isLive() && reach(last),
);

/** What is drawn: the range's lanes, or the last that came while those are awaited. */
export const drawn = () => (loaded.latest?.cluster === field("cluster") ? loaded.latest : null);

/** How many jobs of the whole log pass the filters. @type {Source<Lanes>} */
export const anywhere = asking({
  url() {
    const [now, { first, last }] = [range(), extent()];
    const isPart = now && (now.from > first || now.to < last);
    return isPart && isFiltered() ? inCluster("lanes", { ...filters(), since: toLog(first), limit: 1 }) : null;
  },
  settle: 2 * SETTLE_RANGE,
  renew: async (answer, url, signal) => (isLive() ? answer : get(url, signal)),
});

/** @type {Source<Readings>} */
export const readings = asking({
  url: () => (cursorParameter() ? inCluster("readings", { at: cursorParameter() }) : null),
  settle: SETTLE_CURSOR,
});

/** @type {Source<Readings>} */
const atEnd = asking({
  url: () => (field("resource") ? null : inCluster("readings")),
  renew: async (answer) => answer,
});

/** GPUs, unless the address says otherwise or the cluster has none. Empty until that is known. */
export const charted = () => field("resource") || (atEnd.answer ? (atEnd.answer.has_gpus ? GPUS : "cpu") : "");

/** Whether the cursor stands where the recording was interrupted. */
export const isInGap = () =>
  isLive() ? loaded.answer?.gaps.some(({ end }) => (end ?? Infinity) >= extent().last) : readings.answer?.gaps.length;

/** A queue at the cursor. Under Live that is where its series end, and their last points are exact. @param {string} name @returns {Reading | undefined} */
export function readingOf(name) {
  if (!isLive()) {
    // Where two schedulers have a queue of one name, a lane has its scheduler's name added.
    const named = readings.answer?.queues.filter((each) =>
      [each.name, `${each.name} (${each.scheduler})`].includes(name),
    );
    if (!named || named.length > 1 || !drawn()?.queues.some((queue) => queue.name === name)) return undefined;
    // A queue that holds nothing, has no quota and has nobody waiting is not among the readings.
    return named[0] ?? { name, resources: {}, waiting: 0 };
  }
  const queue = loaded.answer?.queues.find((each) => each.name === name);
  if (!queue) return undefined;
  const last = (/** @type {Steps} */ steps) => steps.at(-1)?.[1] ?? null;
  const resources = Object.entries(queue.resources).map(([resource, { used, quota }]) => [
    resource,
    { used: last(used) ?? 0, quota: last(quota) },
  ]);
  return { name, resources: Object.fromEntries(resources), waiting: last(queue.waiting) ?? 0 };
}
