// The keyboard.

import { byId } from "../core/dom.js";
import { clamp } from "../core/format.js";
import { showing } from "../core/frame.js";
import { field } from "../core/state.js";
import { loaded } from "./data.js";
import { activate, chosenId, focusedRow, focusRow, layout } from "./plot.js";
import { LANE_HEIGHT } from "./rows.js";
import { cursor, detail, lanes, move, onShow } from "./stage.js";
import { cursorNear, cursorTime, extent, pan, range } from "./viewport.js";

/** @typedef {Record<string, (event: KeyboardEvent) => unknown>} Actions */

const press = (/** @type {string} */ id) => () => byId(id).click();
const page = () => Math.max(1, Math.floor(lanes.clientHeight / LANE_HEIGHT) - 2);

/** Enter in the filter goes to the first match, which may have yet to come. */
let wantsFirstMatch = false;

function toFirstMatch() {
  if (!wantsFirstMatch || !loaded.answer) return;
  wantsFirstMatch = false;
  const first = layout.rows.find(({ lane }) => lane && loaded.answer?.lanes.includes(lane));
  if (first) focusRow(first);
}

/** @param {number} by */
function step(by) {
  const [{ rows }, row] = [layout, focusedRow()];
  if (rows.length) focusRow(rows[clamp((row ? rows.indexOf(row) : -1) + by, 0, rows.length - 1)]);
}

/** @param {number} direction */
const nudge = (direction) => (/** @type {KeyboardEvent} */ event) => {
  const now = range();
  if (now)
    move(
      cursorNear((cursorTime() ?? now.to) + (direction * (now.to - now.from)) / (event.shiftKey ? 10 : 100)),
      "cursor",
    );
};

/** @param {number} direction */
function toChange(direction) {
  const [{ spans = [], endings = [] } = {}, at] = [focusedRow()?.lane, cursorTime() ?? extent().last];
  const times = [
    ...spans.flatMap(({ start, end }) => [start, end ?? extent().last]),
    ...endings.map(({ time }) => time),
  ];
  const [next] = times.filter((time) => (time - at) * direction > 0).sort((a, b) => (a - b) * direction);
  if (next) move(cursorNear(next));
}

function open() {
  const row = focusedRow();
  if (row?.id === chosenId()) (detail.querySelector("a") ?? detail).focus();
  else if (row) activate(row);
}

/** @type {Actions} */
const ON_LANES = {
  ArrowDown: () => step(1),
  ArrowUp: () => step(-1),
  PageDown: () => step(page()),
  PageUp: () => step(-page()),
  Home: () => step(-Infinity),
  End: () => step(Infinity),
};

/** @type {Actions} */
const ON_CURSOR = { Home: () => move(cursorNear(-Infinity)), End: () => move(cursorNear(Infinity)) };

/** @type {Actions} */
const IN_FILTER = {
  Enter() {
    wantsFirstMatch = true;
    toFirstMatch();
    lanes.focus();
  },
  Escape() {
    move({ search: "", scroll: "" });
    lanes.focus();
  },
};

/** @type {Actions} */
const ANYWHERE = {
  ArrowLeft: nudge(-1),
  ArrowRight: nudge(1),
  f: () => {
    byId("lane-filter").focus();
    /** @type {HTMLInputElement} */ (byId("lane-filter")).select();
  },
  "?": press("help-open"),
  "+": press("zoom-in"),
  "=": press("zoom-in"),
  "-": press("zoom-out"),
  0: press("fit"),
  l: press("live"),
  a: () => pan(-0.2),
  d: () => pan(0.2),
  "[": () => toChange(-1),
  "]": () => toChange(1),
  Escape: () => (field("select") ? byId("detail-close").click() : field("search") && move({ search: "", scroll: "" })),
};

/** @param {HTMLElement} target @returns {Actions} */
function actionsFor(target) {
  if (target.id === "lane-filter") return IN_FILTER;
  if (target.matches("input, select")) return {};
  if (target === cursor) return { ...ANYWHERE, ...ON_CURSOR };
  if (target === lanes || target === document.body) return { ...ANYWHERE, ...ON_LANES, Enter: open, " ": open };
  return target.matches("#toolbar button, #header button") ? { ...ANYWHERE, ...ON_LANES } : ANYWHERE;
}

addEventListener("keydown", (event) => {
  const isForOthers = event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented;
  if (isForOthers || !showing("timeline") || document.querySelector("dialog[open]")) return;
  const action = actionsFor(/** @type {HTMLElement} */ (event.target))[event.key];
  if (!action) return;
  event.preventDefault();
  if (action === ON_LANES[event.key]) lanes.focus();
  action(event);
});

onShow(toFirstMatch);
lanes.addEventListener("keyup", ({ key }) => key === "Tab" && !focusedRow() && step(1));
