// The plot on the screen: its rows, how far they are scrolled, its cursor, and when they are drawn again.

import { fill } from "../core/dom.js";
import { showing } from "../core/frame.js";
import { amend, field } from "../core/state.js";
import { clock, exact } from "../core/time.js";
import { paintAxis, scaleFor } from "./axis.js";
import { drawn, loaded } from "./data.js";
import { describe } from "./describe.js";
import { legendOf } from "./legend.js";
import { paintRows } from "./paint.js";
import { folding, indexAt, layOut, pinned, QUEUE_HEIGHT, rowId } from "./rows.js";
import { isAwaited, selectedLane, selecting } from "./selection.js";
import { axis, canvas, cursor, cursorLabel, filler, lanes, laneStatus, legend, move, onShow, plot } from "./stage.js";
import { cursorTime, cursorTo, extent, isLive, kept, lastStep, range } from "./viewport.js";

/** @import { Fields } from "../core/state.js" */
/** @import { Scale } from "./axis.js" */
/** @import { Row } from "./rows.js" */

const HINT = "Click a job to see why it waited. Drag along the axis to move through time.";
const SCROLL_PAUSE = 150;
const SHAPING = ["search", "queue", "state", "folded"];

export let layout = layOut(null, null);
/** What the layout was made of. @type {unknown[]} */
let inputs = [];
/** The ids of the rows that the pointer and the keyboard are on. */
let [hovered, focus] = ["", ""];
/** The fields that the scrollbar last obeyed or wrote, and where that left it. */
let scrolled = { fields: "", top: 0 };
let [frame, scrollTimer] = [0, 0];

export function scale() {
  const now = range();
  return now && scaleFor(canvas.clientWidth, now);
}

export function chosenId() {
  const lane = selectedLane();
  return lane ? rowId(lane) : "";
}

/** The row that keys act on: the selected one, unless the keyboard is among the lanes. */
export function focusedRow() {
  const wanted = document.activeElement === lanes ? focus || chosenId() : chosenId() || focus;
  return layout.rows.find(({ id }) => id === wanted);
}

/** Returns the stretch of the axis that the cursor's label covers. @param {Scale} now */
function placeCursor(now) {
  const time = cursorTime();
  cursor.hidden = time === null || time < now.from || time > now.to;
  if (time === null) return [0, 0];
  cursorLabel.textContent = clock(time, now.perPixel < 1000 ? 6 : 3);
  const [x, reach] = [now.x(time), cursorLabel.offsetWidth / 2 + 2];
  const middle = Math.min(x, canvas.clientWidth - reach);
  cursor.style.left = `${x}px`;
  cursor.style.setProperty("--shift", `${middle - x}px`);
  const { first, last } = extent();
  Object.assign(cursor, {
    ariaValueMin: first,
    ariaValueMax: last,
    ariaValueNow: time,
    ariaValueText: `${exact(time)} UTC`,
  });
  return cursor.hidden ? [0, 0] : [middle - reach, middle + reach];
}

function draw() {
  frame = 0;
  const now = showing("timeline") && scale();
  plot.classList.toggle("blank", !now);
  if (!now) return;
  const row = focusedRow();
  paintAxis(axis, now, placeCursor(now));
  const ringed = lanes.matches(":focus-visible") ? row?.id : "";
  const painted = paintRows(canvas, now, drawn(), layout, lanes.scrollTop, { chosen: chosenId(), hovered, ringed });
  fill(legend, legendOf(painted, drawn()?.gaps ?? [], now));
  const told = row ? describe(row, cursorTime()) : [HINT];
  laneStatus.ariaLive = isLive() ? "off" : "polite";
  fill(
    laneStatus,
    told.map((each, index) => [index > 0 && " · ", each]),
  );
}

function redraw() {
  frame ||= requestAnimationFrame(draw);
}

const scrollFields = () =>
  ["cluster", "scroll", ...(field("scroll") ? [] : ["select", "life", ...SHAPING])].map(field).join(" ");

/** Puts the scrollbar's place into the address, after the user or the anchoring has moved it. */
function noteScroll() {
  if (!showing("timeline") || Math.abs(lanes.scrollTop - scrolled.top) < 1 || scrolled.fields !== scrollFields())
    return;
  amend({ scroll: String(Math.round(lanes.scrollTop)) });
  scrolled = { fields: scrollFields(), top: lanes.scrollTop };
}

/** Scrolls as little as shows a row. @param {Row} row */
function reveal({ top, height, lane }) {
  lanes.scrollTop = Math.min(
    Math.max(lanes.scrollTop, top + height - lanes.clientHeight),
    top - (lane ? QUEUE_HEIGHT : 0),
  );
}

/** An address that does not say how far to scroll shows its selected lane. */
function obeyScroll() {
  const row = layout.rows.find(({ id }) => id === chosenId());
  const isFar = row && row.top > (2 / 3) * lanes.clientHeight;
  const centred = isFar ? row.top - Math.max(lanes.clientHeight / 2, QUEUE_HEIGHT) : 0;
  lanes.scrollTop = field("scroll") ? Number(field("scroll")) : Math.round(centred);
  scrolled = { fields: scrollFields(), top: lanes.scrollTop };
  if (!field("scroll") && row) focus = "";
}

function sizeFiller() {
  filler.style.height = `${Math.max(0, layout.height - lanes.clientHeight)}px`;
}

/** Lanes come and go with the range and under Live, so the rows in sight are held in place. */
function relayOut() {
  const [before, top] = [layout.rows, lanes.scrollTop];
  layout = layOut(drawn(), selectedLane());
  sizeFiller();
  if (!top || scrolled.fields !== scrollFields()) return;
  const tops = new Map(layout.rows.map((row) => [row.id, row.top]));
  const anchor = before.slice(indexAt(before, top)).find(({ id }) => tops.has(id));
  if (anchor) lanes.scrollTop = (tops.get(anchor.id) ?? 0) - (anchor.top - top);
}

onShow(() => {
  const next = [drawn(), selectedLane(), ...SHAPING.map(field)];
  if (next.some((each, index) => each !== inputs[index])) relayOut();
  inputs = next;
  if (loaded.answer && !isAwaited() && scrolled.fields !== scrollFields()) obeyScroll();
  redraw();
});

/** @param {number} y */
export function rowAt(y) {
  const stuck = pinned(layout.rows, lanes.scrollTop);
  if (stuck && y < stuck.y + QUEUE_HEIGHT) return stuck.row;
  return y + lanes.scrollTop < layout.height ? layout.rows[indexAt(layout.rows, y + lanes.scrollTop)] : undefined;
}

/** @param {Row} [row] */
export function hover(row) {
  if (hovered !== (row?.id ?? "")) redraw();
  hovered = row?.id ?? "";
}

/** @param {Row} row */
export function focusRow(row) {
  focus = row.id;
  reveal(row);
  redraw();
}

/** Selects a lane or folds a queue. Without a `change`, a cursor outside the lane's life moves into it. @param {Row} row @param {Fields} [change] */
export function activate(row, change) {
  focusRow(row);
  const [time, scroll] = [cursorTime(), String(Math.round(lanes.scrollTop))];
  if (!row.lane) return move({ folded: folding(row.name, !row.isFolded), scroll });
  const { lane } = row;
  const isWithin = isLive() || (time !== null && time >= lane.created && time < (lane.ended ?? Infinity));
  move({ ...(change ?? (isWithin ? kept() : cursorTo(lastStep(lane)))), ...selecting(lane), scroll });
}

lanes.addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(noteScroll, SCROLL_PAUSE);
});
for (const name of ["scroll", "focus", "blur", "keydown"]) lanes.addEventListener(name, redraw);
addEventListener("themechange", redraw);

let lastHeight = 0;
new ResizeObserver(() => {
  sizeFiller();
  // On a phone the details take their room from the lanes, and must not cover the one that was tapped.
  const row = focusedRow();
  const wasInSight = row && row.top >= lanes.scrollTop && row.top < lanes.scrollTop + lastHeight;
  if (wasInSight && lanes.clientHeight && lanes.clientHeight < lastHeight) reveal(row);
  if (!lanes.clientHeight) scrolled.fields = "";
  lastHeight = lanes.clientHeight;
  draw();
}).observe(lanes);
