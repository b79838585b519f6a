// The server's answers, as far as the timeline reads them. Times that are numbers are microseconds.

/**
 * @typedef {{ start: number, end: number | null, what: string, short: boolean, seq: number }} Span
 * @typedef {{ time: number, outcome: string, by: string | null, seq: number }} Ending
 *
 * @typedef {object} Lane One life of a job.
 * @property {number} id
 * @property {string} key
 * @property {string} kind
 * @property {number} first
 * @property {string | null} queue
 * @property {number} created
 * @property {number | null} ended
 * @property {boolean} found Whether the log missed its start.
 * @property {boolean} truncated Whether it lacks the spans and endings that are far from the range.
 * @property {Span[]} spans
 * @property {Ending[]} endings
 *
 * @typedef {[number, number | null][]} Steps Each value holds until the next.
 * @typedef {{ name: string, resources: Record<string, { used: Steps, quota: Steps }>, waiting: Steps, children: string[] }} Queue
 * @typedef {{ start: number, end: number | null, kind: string, reason: string }} Gap
 *
 * @typedef {object} Lanes
 * @property {string} cluster
 * @property {number} seq
 * @property {number} last
 * @property {number} start
 * @property {number} end
 * @property {Lane[]} lanes
 * @property {number} matched
 * @property {number[]} gone
 * @property {Queue[]} queues
 * @property {Gap[]} gaps
 * @property {string[]} notes
 *
 * @typedef {{ name: string, scheduler?: string, resources: Record<string, { used: number, quota: number | null }>, waiting: number }} Reading
 * @typedef {{ queues: Reading[], gaps: Gap[], has_gpus: boolean }} Readings
 *
 * @typedef {{ name: string, noun: string, scheduler: string, waits: boolean, tones: Record<string, string> }} View
 * @typedef {{ resource: string, used: number, limit: number | null }} Use In thousandths.
 * @typedef {string | number | boolean | null | Use} Cell
 * @typedef {{ title: string, wide: boolean, is_state: boolean }} Column
 *
 * @typedef {object} Moment
 * @property {string} cluster
 * @property {number} seq
 * @property {View[]} views
 * @property {Record<string, number>} counts
 * @property {string | null} view
 * @property {number} matched
 * @property {{ key: string }[]} items
 * @property {Column[]} columns
 * @property {Cell[][]} rows
 * @property {string[]} notes
 *
 * @typedef {{ rule: string, view: string, key: string, seq: number, time: string | null, message: string, hint: string, evidence: number[] }} Finding
 * @typedef {{ seq: number, time: string | null, findings: Finding[], notes: string[], omitted: Record<string, number> }} Report
 */

export {};
