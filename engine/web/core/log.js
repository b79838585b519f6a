// The logs that the server has, and how far the chosen one reaches.

import { get, Refusal } from "./api.js";
import { field, onChange } from "./state.js";
import { exact, fromLog } from "./time.js";

/** @typedef {{ cluster: string, seq: number, time: string | null }} Head */
/** @typedef {Head & { kept_from: number, first_time: string | null, stale: boolean, error: string | null }} Status */

const LOOK_EVERY = 5000;
const STATUS_EVERY = 30000;
// Each renewal draws the screen. Under a source's shortest round, this holds up no answer.
const RENEW_EVERY = 500;

/** Null until the server has answered. @type {Head[] | null} */
export let clusters = null;
/** Of the clusters that have been chosen, with the time at which it was asked for. @type {Map<string, Status & { asked: number }>} */
const statuses = new Map();
/** @type {Refusal | null} */
export let refusal = null;
/** @type {((renew: boolean) => void)[]} */
const listeners = [];
/** By cluster, the record at which answers were last asked for anew. @type {Map<string, number>} */
const shown = new Map();

/** Runs the listener when something is learnt of the logs. With `renew`, answers should be brought up to date. @param {(renew: boolean) => void} listener */
export function onNews(listener) {
  listeners.push(listener);
}

/** Undefined until it is known, and if there is no such log. */
export const chosen = () => statuses.get(field("cluster"));

/** The chosen log's extent, or null if it is unknown or empty. `unseen` counts the records that have come since the last renewal. */
export function log() {
  const status = chosen();
  if (!status?.time) return null;
  const { seq, time, first_time: first, stale } = status;
  return {
    seq,
    first: fromLog(first ?? time),
    last: fromLog(time),
    cut: status.kept_from > 1,
    stale,
    unseen: seq - (shown.get(status.cluster) ?? seq),
  };
}

/** What to say of a time at which the log has nothing. @param {number | null} time @param {{ first: number, last: number } | null} [extent] */
export function outside(time, extent = log()) {
  if (time === null || !extent || (time >= extent.first && time <= extent.last)) return "";
  return `${exact(time)} UTC is outside the log, which runs from ${exact(extent.first)} to ${exact(extent.last)} UTC.`;
}

/** @param {boolean} renew */
function tell(renew) {
  for (const { cluster, seq } of statuses.values())
    if (renew || cluster !== field("cluster") || !shown.has(cluster)) shown.set(cluster, seq);
  for (const listener of listeners) listener(renew);
}

/** Brings every answer up to the log's end. */
export const renew = () => tell(true);

let isResting = false;

/** At once, and then at a pace for as long as the log grows. */
function keepUp() {
  isResting = Boolean(log()?.unseen && field("live"));
  if (!isResting) return;
  setTimeout(keepUp, RENEW_EVERY);
  renew();
}

/** Takes in a log's newest record, as the live connection tells it. @param {Head} head */
export function advance({ cluster, seq, time }) {
  const status = statuses.get(cluster);
  if (status && seq > status.seq) Object.assign(status, { seq, time });
  if (!isResting) keepUp();
}

/** A status costs the server more than a head, so it is asked for only when more than the end may have changed. @param {Head} head */
async function statusAt({ cluster, seq, time }) {
  const known = statuses.get(cluster);
  const lasts = known?.seq && known.seq <= seq && !known.stale && performance.now() - known.asked < STATUS_EVERY;
  if (lasts) return { ...known, seq, time };
  const [status] = /** @type {Status[]} */ (await get(`api/v1/clusters?${new URLSearchParams({ cluster })}`));
  return { ...status, asked: performance.now() };
}

/** Asks how far the logs reach now. */
export async function look() {
  try {
    [clusters, refusal] = [/** @type {Head[]} */ (await get("api/v1/heads")), null];
    const [name, before] = [field("cluster"), chosen()];
    const head = clusters.find(({ cluster }) => cluster === name);
    const after = head && (await statusAt(head));
    if (after) statuses.set(name, after);
    else statuses.delete(name);
    // A log that was made anew is not one whose growth can wait to be shown.
    const isNew = Boolean(after && after.seq !== before?.seq && (!before?.seq || after.seq < (shown.get(name) ?? 0)));
    tell(isNew || Boolean(field("live") && log()?.unseen));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    refusal = error;
    tell(false);
  }
}

export async function keepLooking() {
  let cluster = field("cluster");
  onChange(() => {
    if (cluster !== field("cluster")) look();
    cluster = field("cluster");
  });
  for (;;) {
    if (!document.hidden || !clusters) await look();
    await new Promise((resolve) => setTimeout(resolve, LOOK_EVERY));
  }
}
