// What the page shows, who hears of a change, and the part of it that the URL holds.

import { logTime, parseTime } from "./format.js";

const WORDS = ["cluster", "select", "search", "queue", "state", "resource", "tab", "record"];
const WRITE_EVERY = 350; // Browsers refuse history writes that come much faster.

export const state = {
  ...parse(location.hash),
  timeline: null, // The loaded window, as /timeline gave it.
  focus: null, // The id of the row that the keyboard is on.
  folded: new Set(),
  why: null,
  theme: null,
};

const watchers = [];
let pendingWrite = null;

/** `at` is null at the log's end, and `range` while the whole window shows. `select` is VIEW/KEY. */
function parse(fragment) {
  const fields = new URLSearchParams(fragment.slice(1));
  const [at, from, to] = ["at", "from", "to"].map((name) => parseTime(fields.get(name)));
  const live = fields.has("live");
  return {
    ...Object.fromEntries(WORDS.map((name) => [name, fields.get(name) ?? ""])),
    at: live ? null : at,
    range: from !== null && to > from ? [from, to] : null,
    live,
  };
}

/** The link to the page as it would be after a change. */
export function address(change = {}) {
  const { at, range, live, ...rest } = { ...state, ...change };
  const fields = WORDS.filter((name) => rest[name]).map((name) => [name, rest[name]]);
  if (live) fields.push(["live", 1]);
  else if (at !== null) fields.push(["at", logTime(at)]);
  if (range) fields.push(["from", logTime(range[0])], ["to", logTime(range[1])]);
  return `#${new URLSearchParams(fields)}`.replace(/%2F|%3A/g, decodeURIComponent);
}

function write() {
  clearTimeout(pendingWrite);
  pendingWrite = null;
  if (address() !== location.hash) history.replaceState(null, "", address());
}

export function watch(names, listener) {
  watchers.push([names, listener]);
}

/** Changes the state in place of the present history entry. */
export function update(change) {
  const changed = Object.keys(change).filter((name) => state[name] !== change[name]);
  Object.assign(state, change);
  pendingWrite ??= setTimeout(write, WRITE_EVERY);
  for (const [names, listener] of watchers) {
    if (names.some((name) => changed.includes(name))) listener(changed);
  }
}

/** Changes the state as a step that Back undoes. */
export function navigate(change) {
  write();
  if (address(change) !== location.hash) history.pushState(null, "", address(change));
  update(change);
}

export const cursorTime = () => state.at ?? state.timeline?.lastTime ?? null;

export function selection() {
  const [view, ...key] = state.select.split("/");
  return state.select ? { view, key: key.join("/") } : null;
}

addEventListener("popstate", () => update(parse(location.hash)));
