// Times and lengths of time. A time is whole microseconds since 1970, as the log has them, and is shown in UTC.

export const SECOND = 1e6;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const TIME = /^(?:(\d{4}-\d\d-\d\d)[T ]+)?(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?(Z|UTC|[+-]\d\d:?\d\d)?$/i;
const DATE = /^\d{4}-\d\d-\d\d$/;

/** A time as the server writes it. @param {string} text */
export const fromLog = (text) =>
  Date.parse(`${text.slice(0, 19)}Z`) * 1000 + Number(text.slice(20, -1).padEnd(6, "0").slice(0, 6));

/** A time as the server takes it. @param {number} time */
export function toLog(time) {
  const whole = Math.round(time);
  const fraction = ((whole % SECOND) + SECOND) % SECOND;
  return `${new Date((whole - fraction) / 1000).toISOString().slice(0, 19)}.${String(fraction).padStart(6, "0")}Z`;
}

/** @param {number} time */
export const day = (time) => toLog(time).slice(0, 10);

/** @param {number} time @param {number} [digits] Of the second's fraction. */
export const clock = (time, digits = 0) => toLog(time).slice(11, digits ? 20 + digits : 19);

/** @param {number} time @param {number} [digits] */
export const stamp = (time, digits = 0) => `${day(time)} ${clock(time, digits)}`;

/** With no digit lost and none to spare, so that typing it gives the same time. @param {number} time */
export const exact = (time) =>
  stamp(time, 6).replace(/\.?0{3,6}$/, (zeros) => (zeros.length === 7 ? "" : zeros.slice(0, -3)));

/**
 * A time as someone types it, or null if it is none. It is UTC unless it has an offset, and a date alone is its start.
 * @param {string} typed @param {number | null} [sameDayAs] Gives the date to a time that has none.
 * @returns {number | null}
 */
export function parseTime(typed, sameDayAs = null) {
  const text = typed.trim();
  const [whole, given, hours, minutes, seconds = "00", fraction = "", zone = "Z"] =
    TIME.exec(DATE.test(text) ? `${text} 0:00` : text) ?? [];
  const date = given ?? (sameDayAs === null ? "" : day(sameDayAs));
  if (!whole || !date) return null;
  const local = `${date}T${hours.padStart(2, "0")}:${minutes}:${seconds}`;
  const asUtc = Date.parse(`${local}Z`);
  // Date.parse takes the 31st of February for a day in March.
  if (Number.isNaN(asUtc) || new Date(asUtc).toISOString().slice(0, 19) !== local) return null;
  const moment = /\d/.test(zone) ? Date.parse(local + zone.replace(/:?(\d\d)$/, ":$1")) : asUtc;
  return Number.isNaN(moment) ? null : moment * 1000 + Number(fraction.padEnd(6, "0").slice(0, 6));
}

/** A record's number, a time or nothing, as the server takes it, which would read a time in its own zone. Null if it is none of them. @param {string} typed */
export function toMoment(typed) {
  const time = parseTime(typed);
  return /^\d*$/.test(typed) ? typed : time === null ? null : toLog(time);
}

/** What to tell someone whose text `parseTime` refused. @param {string} typed */
export const noTime = (typed) => `“${typed}” is not a time. Write it as 2026-03-01 03:12:00, in UTC or with an offset.`;

/** As the command line writes it. @param {number} seconds */
export function duration(seconds) {
  if (seconds < 9.95) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  /** @type {[number, string][]} */
  const parts = [
    [whole / 86400, "d"],
    [(whole / 3600) % 24, "h"],
    [(whole / 60) % 60, "m"],
    [whole % 60, "s"],
  ];
  const first = parts.findIndex(([count]) => count >= 1);
  const shown = parts.slice(first, first + 2).filter(([count]) => count >= 1);
  return shown.map(([count, unit]) => Math.floor(count) + unit).join(" ");
}

/** Both ends, with the second date only if it differs. @param {number} from @param {number} to */
export const stretch = (from, to) => `${stamp(from)} to ${day(from) === day(to) ? clock(to) : stamp(to)}`;

const STEPS = [
  ...[1e3, 1e4, 1e5].flatMap((power) => [power, 2 * power, 5 * power]),
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 28, 91, 364].map((count) => count * DAY),
];

/** Up to `most` round times within a stretch. Midnight bears its date. @param {number} from @param {number} to @param {number} most */
export function ticks(from, to, most) {
  const step = STEPS.find((each) => (to - from) / each <= most) ?? Math.ceil((to - from) / most / DAY) * DAY;
  const found = [];
  for (let time = Math.ceil(from / step) * step; time <= to; time += step) {
    const label =
      time % DAY === 0 ? day(time) : step >= MINUTE ? clock(time).slice(0, 5) : clock(time, step < SECOND ? 3 : 0);
    found.push({ time, label });
  }
  return found;
}
