// The stretch of time on the screen and the cursor, as the address gives them, and the changes that move them.

import { clamp } from "../core/format.js";
import { showing } from "../core/frame.js";
import { log, look, onNews, outside, renew } from "../core/log.js";
import { field, onChange } from "../core/state.js";
import { DAY, noTime, parseTime, SECOND, toLog } from "../core/time.js";
import { isAwaited, selectedLane, selecting } from "./selection.js";
import { move, show } from "./stage.js";

/** @import { Lane } from "./answers.js" */
/** @import { Fields } from "../core/state.js" */
/** @typedef {{ from: number, to: number }} Range */

const SHORTEST = 1000;
const USUAL = DAY;
const SLIVER = 0.02;
const TIMES = ["at", "from", "to"];

/** The log's end as this screen shows it. It stands still until the answers are renewed. @type {{ cluster: string, last: number } | null} */
let held = null;
/** The last time beyond the log for which the server was asked whether the log has grown. */
let sought = { time: 0, isAnswered: true };

export const isLive = () => Boolean(field("live"));

export function extent() {
  const { first, last } = log() ?? { first: 0, last: 0 };
  if (held?.cluster !== field("cluster") && log()) held = { cluster: field("cluster"), last };
  return { first, last: clamp(held?.last ?? last, first, Infinity) };
}

/** Under Live, the screen ends where the lanes do. @param {number} last */
export function reach(last) {
  held = { cluster: field("cluster"), last };
}

/** @param {number} time */
const inLog = (time) => time >= extent().first && time <= extent().last;

/** A range of that start and length, or the nearest one within the log. @param {number} from @param {number} length @returns {Range} */
function within(from, length, last = extent().last) {
  const { first } = extent();
  if (last - first < SHORTEST) return { from: last - SECOND, to: last };
  const kept = Math.round(clamp(length, SHORTEST, last - first));
  const start = Math.round(clamp(from, first, last - kept));
  return { from: start, to: start + kept };
}

/** Under Live the range ends with the log, and keeps its length, or its start if it states no end. @param {number} last @returns {Range} */
export function liveRange(last) {
  const [from, to] = [parseTime(field("from")), parseTime(field("to"))];
  const length = from === null || from >= (to ?? last) ? USUAL : (to ?? last) - from;
  return within(Infinity, length, last);
}

/** The range that the address states. @returns {Range | null} */
function stated() {
  if (isLive()) return liveRange(extent().last);
  const [from, to] = [parseTime(field("from")), parseTime(field("to"))];
  if (from === null) return to === null || !inLog(to) ? null : within(to - USUAL, Math.min(USUAL, to - extent().first));
  if (to === null) return from <= extent().last ? within(from, extent().last - from) : null;
  return from < to ? { from, to } : null;
}

/** The log's last day, or else the day around the cursor, or else the selected life. @returns {Range | null} */
function usual() {
  const [recent, at, lane] = [within(Infinity, USUAL), parseTime(field("at")), selectedLane()];
  if (field("at")) return at !== null && inLog(at) && at < recent.from ? within(at - USUAL / 2, USUAL) : recent;
  if (!lane) return isAwaited() ? null : recent;
  const length = Math.max((lane.ended ?? recent.to) - lane.created, SECOND);
  const isPlain = lane.created >= recent.from && length >= SLIVER * (recent.to - recent.from);
  return isPlain ? recent : within(lane.created - length / 2, 2 * length);
}

/** Null while it depends on a selection that is awaited. */
export const range = () => stated() ?? usual();

/** The start of the last thing that a lane did. @param {Lane} lane */
export const lastStep = (lane) => clamp(lane.spans.at(-1)?.start ?? lane.created, extent().first, extent().last);

/** Null if the address has a time that is unreadable or outside the log, or while a selection is awaited. */
export function cursorTime() {
  const [at, lane] = [parseTime(field("at")), selectedLane()];
  if (isLive()) return extent().last;
  if (field("at")) return at !== null && inLog(at) ? at : null;
  return isAwaited() ? null : lane?.ended ? lastStep(lane) : extent().last;
}

/** The cursor as a request's `at`. Under Live that is empty, so that the question stays the same as the log grows. */
export function cursorParameter() {
  const time = cursorTime();
  return time === null ? null : isLive() ? "" : toLog(time);
}

/** What is wrong with the times of the address. */
export function complaints() {
  const { first, last } = extent();
  const [at, from, to] = TIMES.map((name) => parseTime(field(name)));
  const found = TIMES.filter((name) => field(name) && parseTime(field(name)) === null).map((name) =>
    noTime(field(name)),
  );
  if (from !== null && to !== null && to <= from) found.push("The address's range ends before it begins.");
  if (isLive() || !sought.isAnswered) return found;
  const stray = (from ?? first) > last ? from : (to ?? last) < first ? to : null;
  const complaint = outside(at, extent()) || outside(stray, extent());
  if (complaint) found.push(complaint);
  return found;
}

/** @param {Range} wanted */
const showingRange = ({ from, to }) => ({ from: toLog(from), to: toLog(to) });

/** What follows from the selection or the cursor, spelt out so that it stays when they change. @returns {Fields} */
export function kept() {
  const [now, recent, time, lane] = [range(), within(Infinity, USUAL), cursorTime(), selectedLane()];
  return {
    ...(lane && selecting(lane)),
    ...(now && !stated() && (now.from !== recent.from || now.to !== recent.to) && showingRange(now)),
    ...(time !== null && !isLive() && { at: toLog(time) }),
  };
}

/** The change that turns Live off and leaves the picture as it is. @returns {Fields} */
export function halted() {
  const now = range();
  return isLive() ? { live: "", at: toLog(extent().last), ...(now && field("to") && showingRange(now)) } : {};
}

/** The change that puts the cursor at a time, and brings that time into sight. @param {number} time @returns {Fields} */
export function cursorTo(time) {
  const [now, last] = [range(), Math.max(log()?.last ?? 0, extent().last)];
  const isAway = now && time >= extent().first && time <= last && (time < now.from || time > now.to);
  const length = now ? now.to - now.from : 0;
  return {
    ...kept(),
    ...halted(),
    at: toLog(time),
    ...(isAway && showingRange(within(time - length / 2, length, time > extent().last ? last : undefined))),
  };
}

/** As `cursorTo`, for a gesture, which stops at the log's ends. @param {number} time */
export const cursorNear = (time) => cursorTo(Math.round(clamp(time, extent().first, extent().last)));

/** A range without an end reaches to the log's. */
export const everything = () => ({ ...kept(), from: toLog(extent().first), to: "" });

/** @param {number} share Of the range's length. */
export function pan(share) {
  const now = range();
  if (!now) return;
  const next = within(now.from + share * (now.to - now.from), now.to - now.from);
  if (next.from !== now.from) move({ ...halted(), ...showingRange(next) }, "range");
}

/** A factor below 1 zooms in. The time `around` stays where it is. @param {number} factor @param {string} [gesture] */
export function zoom(factor, around = cursorTime(), gesture = "") {
  const now = range();
  if (!now) return;
  const { from, to } = now;
  const fixed = isLive() ? to : around !== null && around >= from && around <= to ? around : (from + to) / 2;
  const limited = Math.max(factor, SHORTEST / (to - from));
  const next = within(fixed - (fixed - from) * limited, (to - from) * limited);
  move(next.from <= extent().first && next.to >= extent().last ? everything() : showingRange(next), gesture);
}

/** A time beyond the log's end may only be beyond what this page has heard of. */
async function seek() {
  if (!showing("timeline")) return void (held = null);
  const time = Math.max(parseTime(field("at")) ?? 0, parseTime(field("from")) ?? 0);
  if (isLive() || time <= extent().last) return void (sought = { time: 0, isAnswered: true });
  if (time === sought.time) return;
  sought = { time, isAnswered: false };
  const mine = sought;
  await look();
  mine.isAnswered = true;
  if ((log()?.last ?? 0) > extent().last) renew();
  else show();
}

onChange(seek);
onNews((renewed) => {
  if (renewed && !isLive()) held = null;
});
