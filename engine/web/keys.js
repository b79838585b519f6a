// The keyboard.

import { byId } from "./dom.js";
import { clamp } from "./format.js";
import { LANE_HEIGHT } from "./rows.js";
import { cursorTime, navigate, state, update } from "./state.js";
import { activate, focusedRow, focusRow, layout } from "./timeline.js";
import { cursorTo, pan, span } from "./viewport.js";

const [lanes, search] = ["lanes", "search"].map(byId);
const press = (id) => () => byId(id).click();
const page = () => Math.floor(lanes.clientHeight / LANE_HEIGHT) - 2;

function step(by) {
  const { rows } = layout;
  if (rows.length) focusRow(rows[clamp(rows.indexOf(focusedRow()) + by, 0, rows.length - 1)]);
}

const nudge = (direction) => (event) => update(cursorTo(cursorTime() + (direction * span()) / (event.shiftKey ? 10 : 100)));

function toChange(direction) {
  const lane = focusedRow()?.lane;
  const times = lane ? [...lane.segments.flatMap(({ start, end }) => [start, end]), ...lane.marks.map(({ t }) => t)] : [];
  const [next] = times.filter((time) => (time - cursorTime()) * direction > 0).sort((a, b) => (a - b) * direction);
  if (next) update(cursorTo(next));
}

const ARROWS = { ArrowLeft: nudge(-1), ArrowRight: nudge(1) };

function open() {
  const row = focusedRow();
  if (row?.id === state.select) byId("to-why").focus();
  else if (row) activate(row);
}

const ON_LANES = {
  ...ARROWS,
  ArrowDown: () => step(1),
  ArrowUp: () => step(-1),
  PageDown: () => step(page()),
  PageUp: () => step(-page()),
  Home: () => step(-Infinity),
  End: () => step(Infinity),
  Enter: open,
  " ": open,
};

const BY_TARGET = new Map([
  [document.body, ON_LANES],
  [lanes, ON_LANES],
  [byId("cursor"), { ...ARROWS, Home: () => update(cursorTo(-Infinity)), End: () => update(cursorTo(Infinity)) }],
]);

const IN_SEARCH = {
  Enter() {
    const first = layout.rows.find((row) => row.lane);
    if (first) focusRow(first);
    lanes.focus();
  },
  Escape() {
    update({ search: "" });
    lanes.focus();
  },
};

const ANYWHERE = {
  "/": () => {
    search.focus();
    search.select();
  },
  "?": press("help-open"),
  "+": press("zoom-in"),
  "=": press("zoom-in"),
  "-": press("zoom-out"),
  0: press("fit"),
  l: press("live"),
  a: () => state.timeline && pan(-span() / 5),
  d: () => state.timeline && pan(span() / 5),
  "[": () => toChange(-1),
  "]": () => toChange(1),
  Escape: () => (state.select ? byId("detail-close").click() : navigate({ search: "" })),
};

function actionFor({ target, key }) {
  if (target === search) return IN_SEARCH[key];
  if (target.matches("input, select")) return null;
  return (state.timeline && BY_TARGET.get(target)?.[key]) || ANYWHERE[key];
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const action = actionFor(event);
  if (!action) return;
  event.preventDefault();
  if (event.target === document.body && event.key in ON_LANES) lanes.focus();
  action(event);
});

lanes.addEventListener("focus", () => lanes.matches(":focus-visible") && !focusedRow() && step(1));
