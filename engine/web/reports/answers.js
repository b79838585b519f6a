// What the reports ask the server. Each query takes a worker, so several reports share one.

import { inCluster } from "../core/api.js";
import { showing } from "../core/frame.js";
import { source } from "../core/source.js";
import { field } from "../core/state.js";
import { DAY, HOUR, MINUTE } from "../core/time.js";
import { asked, fault, length, zone } from "./window.js";

/** @template T @typedef {import("../core/source.js").Source<T>} Source */
/** @typedef {import("./window.js").Stretch & { complete: boolean, notes: string[] }} Answer */
/** @typedef {{ count: number, still_waiting: number, p50: number | null, p90: number | null, max: number | null }} Waits */
/** @typedef {{ key: string, by: Record<string, string>, gpu_seconds: number, cost?: number, goodput: number | null, lost_gpu_seconds: Record<string, number>, waits: Waits, waits_by_size: Record<string, Waits> }} UsageRow */
/** @typedef {{ key: string, since: string, until: string, partial: boolean }} Period */
/** @typedef {Answer & { by: string, items: UsageRow[], total: UsageRow, periods: Period[], timezone: string, currency: string | null }} Usage */
/** @typedef {{ allocated: number, down: number, idle: number, overcommitted: number, stranded: Record<string, number> }} Parts */
/** @typedef {{ key: string, gpu_seconds: number, seconds: Parts }} CapacityRow */
/** @typedef {Answer & { items: CapacityRow[], total: CapacityRow }} Capacity */
/** @typedef {{ key: string, kind: string, queue: string | null, state: string, gpus: number, wait_seconds: number, created: string }} Job */
/** @typedef {Answer & { items: Job[], matched: number }} Jobs */
/** @typedef {{ resources: Record<string, number>, models: Record<string, number>, currency: string | null }} Prices */
/** @typedef {{ items: { label: string, jobs: number, values: number }[] }} Labels */

/** Each with its length, and the longest window for which it is the default. @type {[string, number, number][]} */
const PERIODS = [
  ["minute", MINUTE, 2 * HOUR],
  ["hour", HOUR, 3 * DAY],
  ["day", DAY, 92 * DAY],
  ["week", 7 * DAY, 366 * DAY],
  ["month", 30 * DAY, Infinity],
];
const MOST_COLUMNS = 400;
const WORST = 10;

/** @type {() => void} */
let listener = () => {};

/** Runs after every change of the address or of an answer. @param {() => void} show */
export function onAnswer(show) {
  listener = show;
}

let isDue = false;
/** All sources tell of each change, and one drawing does for them. */
export function show() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    listener();
  });
}

/**
 * A route's answer for the window. `parameters` gives null while there is nothing to ask.
 * @template T @param {string} route @param {() => import("../core/api.js").Parameters | null} parameters
 * @param {Partial<import("../core/source.js").Question<T>>} [more]
 * @returns {Source<T>}
 */
export function inWindow(route, parameters, more = {}) {
  function url() {
    const { since, until } = asked();
    const given = showing("reports") && !fault() && parameters();
    return given ? inCluster(route, { ...given, since: since ?? given.since, until }) : null;
  }
  return source({ url, show, ...more });
}

export const offeredPeriods = () => PERIODS.flatMap(([name, span]) => (length() / span <= MOST_COLUMNS ? name : []));
export const period = () => field("period") || PERIODS.filter(([, , longest]) => length() <= longest)[0][0];

/** What a team is, as `usage` takes it. Null while the labels are awaited, or if there is none. */
export function team() {
  if (field("team") !== "label") return field("team") || "namespace";
  const keys = labels.answer?.items.map(({ label }) => label) ?? [];
  return keys.length ? `label:${keys.find((key) => /team$/i.test(key)) ?? keys[0]}` : null;
}

/** The server's prices, if it has any. */
export const givenPrices = () =>
  prices.answer && Object.keys({ ...prices.answer.resources, ...prices.answer.models }).length ? prices.answer : null;

/** The typed price, or null. A comma ahead of three digits could mean thousands. */
export const typedPrice = () =>
  /^(\d{1,12}|\d{0,12}(\.\d+|,\d\d?))$/.test(field("price")) ? Number(field("price").replace(",", ".")) : null;

function pricing() {
  const given = givenPrices();
  if (!given) return typedPrice() === null ? {} : { model_price: `any=${typedPrice()}` };
  const pairs = (/** @type {Record<string, number>} */ each) => Object.entries(each).map((pair) => pair.join("="));
  return { price: pairs(given.resources), model_price: pairs(given.models), currency: given.currency };
}

/** `byTeam` rests on this answer. */
function showAndAskTeams() {
  byTeam.follow();
  show();
}

/** @type {Source<Prices>} */
export const prices = source({
  url: () => (showing("reports") ? inCluster("prices") : null),
  show: showAndAskTeams,
  renew: async (answer) => answer,
});
/** @type {Source<Labels>} */
export const labels = inWindow("labels", () => (field("team").startsWith("label") ? {} : null), {
  show: showAndAskTeams,
});
/** @type {Source<Usage>} */
export const byQueue = inWindow("usage", () => ({ by: "queue" }));
/** @type {Source<Usage>} */
export const byTeam = inWindow("usage", () =>
  team() && (prices.answer || prices.refusal) ? { by: `${team()},${period()}`, timezone: zone(), ...pricing() } : null,
);
/** @type {Source<Capacity>} */
export const byModel = inWindow("capacity", () => ({ by: "model" }));
/** Without a `since`, jobs that are gone would be left out. @type {Source<Jobs>} */
export const longest = inWindow("jobs", () => ({ since: 0, waited_for: "any", sort: "wait", limit: WORST }));
