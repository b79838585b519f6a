// The answer of /job, and what follows from it. The times of `why` are text, and all others are microseconds.

import { jobLink } from "../core/links.js";
import { duration, fromLog, SECOND } from "../core/time.js";

/** @typedef {Record<string, number>} Amounts */
/** @typedef {{ key: string, seq: number, resources: Amounts, seconds: number | null, remark?: string | null }} Holder */
/** @typedef {{ seq: number, message: string, agrees: boolean }} Quote */
/**
 * @typedef {object} Blocked
 * @property {string} blocker
 * @property {string} from
 * @property {string | null} to
 * @property {number} seconds
 * @property {Holder[]} holders
 * @property {number} holder_count
 * @property {number[]} records
 * @property {string} detail
 * @property {string | null} advice
 * @property {Quote[]} said
 */
/**
 * @typedef {object} Ended
 * @property {string} time
 * @property {string} outcome
 * @property {string | null} by
 * @property {boolean} inferred
 * @property {string[]} pods
 * @property {number} pod_count
 * @property {number[]} records
 * @property {string | null} node
 * @property {string | null} detail
 * @property {string | null} said
 */
/** @typedef {{ key: string, time: string, records: number[] }} Victim */
/** @typedef {{ time: string, seq: number, of: string, limit: string | null, resource: string, old: number | null, new: number | null, by: string | null }} Edit */
/** @typedef {{ key: string, seq: number }} Party */
/**
 * @typedef {object} Wait
 * @property {string} from
 * @property {string | null} to
 * @property {number} seconds
 * @property {boolean} lower_bound
 * @property {boolean} partial
 * @property {string} cause
 * @property {string | null} outcome
 * @property {number} seq
 * @property {number | null} end_seq
 * @property {string | null} queue
 * @property {Amounts} request
 * @property {Amounts} limit
 * @property {{ seq: number, message: string, count: number, noise: boolean }[]} reasons
 * @property {Holder[]} holders
 * @property {number} holder_count
 * @property {Party[]} ahead
 * @property {number} ahead_count
 */
/** @typedef {{ seq: number, time: string, preemptor: Party | null, evidence: string, candidates: Party[], message: string, pods: string[], lost: Amounts, records: number[] }} Preemption */
/**
 * @typedef {object} Why
 * @property {string} summary
 * @property {string} until
 * @property {string[]} notes
 * @property {{ key: string, kind: string, uid: string | null } | null} job
 * @property {string} state
 * @property {string | null} blocker
 * @property {Holder[]} holders
 * @property {Blocked[]} blockers
 * @property {Ended[]} endings
 * @property {Victim[]} preempted
 * @property {Edit[]} edits
 * @property {string[]} unmodelled
 * @property {Wait[]} waits
 * @property {Preemption[]} preemptions
 */
/**
 * @typedef {object} Lane
 * @property {string} key
 * @property {string} kind
 * @property {number} first
 * @property {string | null} queue
 * @property {number} gpus
 * @property {number} created
 * @property {number | null} ended
 * @property {boolean} found
 * @property {boolean} truncated
 * @property {{ start: number, end: number | null, what: string, short: boolean }[]} spans
 * @property {{ time: number, seq: number }[]} endings
 */
/** @typedef {{ key: string, life: number, since: number, until: number, resources: Amounts }} Hold */
/** @typedef {{ key: string, kind: string, first: number, created: string, state: string, outcome: string | null }} Life */
/** @typedef {{ why: Why, lane: Lane, lives: Life[], holds: Hold[], holds_end: number | null, parties: (Party & { life: number })[] }} Job */
/** `late`: the log may have missed its start. @typedef {{ start: number, end: number, what: string, open: boolean, late?: boolean }} Span */

/**
 * Its waits are those of the sentence and of the story. The lane adds when it ran, and when it ran short of pods. What is
 * open lasts for as long as the sentence counts, which on a live log is beyond the last record.
 * @param {Job} job
 */
export function spansOf({ why, lane }) {
  const until = fromLog(why.until);
  /** @type {(spans: Lane["spans"]) => Span[]} */
  const ofLane = (spans) =>
    spans.map(({ start, end }) => ({ start, end: end ?? until, what: "running", open: end === null }));
  /** @type {Span[]} */
  const waits = why.blockers.map(({ from, to, blocker }) => ({
    start: fromLog(from),
    end: to ? fromLog(to) : until,
    what: blocker,
    open: !to,
  }));
  const runs = ofLane(lane.spans.filter(({ what }) => what === "running"));
  const [first] = [...waits.slice(0, 1), ...runs.slice(0, 1)].sort((a, b) => a.start - b.start);
  if (first) first.late = lane.found;
  return { waits, runs, shorts: ofLane(lane.spans.filter(({ short }) => short)) };
}

/** @param {Span} span */
export const lengthOf = ({ start, end, open, late }) =>
  `${late ? "at least " : ""}${duration((end - start) / SECOND)}${open ? " so far" : ""}`;

/** From the first to the last that the log shows of it. @param {Job} job @returns {[number, number]} */
export function extentOf(job) {
  const { why, lane } = job;
  const { waits, runs } = spansOf(job);
  const times = [...waits, ...runs].flatMap(({ start, end }) => [start, end]);
  times.push(...why.endings.map(({ time }) => fromLog(time)), lane.ended ?? fromLog(why.until));
  if (!lane.found) times.push(lane.created);
  times.sort((a, b) => a - b);
  return [times[0], times[times.length - 1]];
}

/** A link to the very life of another job that is cited with a record. @param {Job} job @param {Party} party */
export const partyLink = ({ parties }, { key, seq }) =>
  jobLink({ key }, parties.find((each) => each.seq === seq && each.key === key)?.life ?? seq);
