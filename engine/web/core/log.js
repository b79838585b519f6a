// The logs that the server has, and how far the chosen one reaches.

import { get, Refusal } from "./api.js";
import { field } from "./state.js";
import { fromLog } from "./time.js";

/** @typedef {{ cluster: string, seq: number, kept_from: number, first_time: string | null, time: string | null, lag_seconds: number | null, stale: boolean, error: string | null }} Status */

const LOOK_EVERY = 5000;

/** Null until the server has answered. @type {Status[] | null} */
export let clusters = null;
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

const chosen = () => clusters?.find(({ cluster }) => cluster === field("cluster"));

/** The chosen log's extent, or null if it is unknown or empty. `unseen` counts the records that have come since the last renewal. */
export function log() {
  const status = chosen();
  if (!status?.time) return null;
  const { seq, time, first_time: first, lag_seconds: lag, stale } = status;
  return {
    seq,
    first: fromLog(first ?? time),
    last: fromLog(time),
    cut: status.kept_from > 1,
    bridged: lag !== null,
    stale,
    unseen: seq - (shown.get(status.cluster) ?? seq),
  };
}

/** @param {boolean} renew */
function tell(renew) {
  for (const { cluster, seq } of clusters ?? [])
    if (renew || cluster !== field("cluster") || !shown.has(cluster)) shown.set(cluster, seq);
  for (const listener of listeners) listener(renew);
}

/** Brings every answer up to the log's end. */
export const renew = () => tell(true);

/** Takes in a log's newest record, as the live connection tells it. @param {{ cluster: string, seq: number, time: string | null }} head */
export function advance({ cluster, seq, time }) {
  const status = clusters?.find((each) => each.cluster === cluster);
  if (status && seq > status.seq) Object.assign(status, { seq, time });
  if (log()?.unseen && field("live")) renew();
}

/** Asks how far the logs reach now. */
export async function look() {
  try {
    const [before, answer] = [chosen(), /** @type {Status[]} */ (await get("api/v1/clusters"))];
    [clusters, refusal] = [answer, null];
    const after = chosen();
    // A log that has just begun, or was made anew, is not one whose growth can wait to be shown.
    const isNew = Boolean(
      after && after.seq !== before?.seq && (!before?.seq || after.seq < (shown.get(after.cluster) ?? 0)),
    );
    tell(isNew || Boolean(field("live") && log()?.unseen));
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    refusal = error;
    tell(false);
  }
}

export async function keepLooking() {
  for (;;) {
    if (!document.hidden || !clusters) await look();
    await new Promise((resolve) => setTimeout(resolve, LOOK_EVERY));
  }
}
