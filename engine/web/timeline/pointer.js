// The mouse, the wheel and fingers on the plot.

import { el, fill } from "../core/dom.js";
import { clamp } from "../core/format.js";
import { drawn } from "./data.js";
import { describe, describeGaps } from "./describe.js";
import { activate, hover, rowAt, scale } from "./plot.js";
import { axis, canvas, cursor, cursorLabel, lanes, move, plot, tooltip } from "./stage.js";
import { cursorNear, isLive, pan, zoom } from "./viewport.js";

/** @typedef {{ clientX: number, clientY: number }} Point */

const DRAG_FROM = 5;
const MARK_REACH = 7;
const WAITING =
  "Waiting counts each lane that waits. A scheduler's Pending leaves out some, such as an incomplete gang.";

/** @type {Map<number, PointerEvent>} */
const pressed = new Map();
/** What the present drag does, once it is one. Fingers that scroll the lanes do not also pan them. */
let dragging = /** @type {"" | "freely" | "sideways" | "upright"} */ ("");

/** On a mark, the time is the mark's own. @param {Point} point */
function locate({ clientX, clientY }) {
  const [box, now] = [canvas.getBoundingClientRect(), scale()];
  if (!now) return null;
  const [x, row] = [clientX - box.left, clientY < box.top ? undefined : rowAt(clientY - box.top)];
  const distance = (/** @type {{ time: number }} */ { time }) =>
    Math.abs(now.left + (time - now.from) / now.perPixel - x);
  const inPlot = x >= now.names;
  const marks = inPlot ? row?.lane?.endings.filter((each) => distance(each) <= MARK_REACH) : [];
  const mark = marks?.sort((a, b) => distance(a) - distance(b))[0];
  return { row, inPlot, mark, time: mark?.time ?? now.time(x), perPixel: now.perPixel, width: now.right - now.left };
}

/** @param {PointerEvent} event */
function showTooltip(event) {
  const found = locate(event);
  if (!found) return;
  const { row, inPlot, time, perPixel } = found;
  hover(row);
  canvas.style.cursor = row && (row.lane || !inPlot) ? "pointer" : "";
  const lines = row ? describe(row, inPlot ? time : null) : [];
  if (row && !row.lane) lines.push(el("span", { class: "muted" }, WAITING));
  if (inPlot) lines.push(...describeGaps(drawn()?.gaps ?? [], time, 2 * perPixel));
  fill(
    tooltip,
    lines.map((line) => el("p", {}, line)),
  );
  tooltip.hidden = !lines.length;
  tooltip.style.left = `${clamp(event.clientX + 14, 0, Math.max(0, innerWidth - 370))}px`;
  tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 4)}px`;
}

function hideTooltip() {
  tooltip.hidden = true;
  hover();
}

/** @param {PointerEvent} event @param {PointerEvent} before */
function drag(event, before) {
  const [dx, dy] = [event.clientX - before.clientX, event.clientY - before.clientY];
  if (Math.hypot(dx, dy) < DRAG_FROM && !dragging) return;
  dragging ||=
    event.pointerType === "mouse" && !isLive() ? "freely" : Math.abs(dx) > Math.abs(dy) ? "sideways" : "upright";
  pressed.set(event.pointerId, event);
  hideTooltip();
  canvas.style.cursor = "grabbing";
  const other = [...pressed.values()].find(({ pointerId }) => pointerId !== event.pointerId);
  if (other) {
    const apart = (/** @type {Point} */ finger) =>
      Math.max(20, Math.hypot(finger.clientX - other.clientX, finger.clientY - other.clientY));
    return zoom(apart(before) / apart(event), locate(other)?.time, "range");
  }
  if (dragging !== "upright") pan(-dx / (locate(event)?.width ?? Infinity));
  if (dragging !== "sideways") lanes.scrollTop -= dy;
}

/** @param {MouseEvent} event */
function click(event) {
  const found = locate(event);
  // The first click of two may have opened the details, and so put another time under the pointer.
  if (!found || dragging || (event.detail > 1 && found.inPlot)) return;
  const { row, inPlot, mark, time } = found;
  hideTooltip();
  if (row?.lane) activate(row, inPlot && (mark || !isLive()) ? cursorNear(time) : undefined);
  else if (row && !inPlot) activate(row);
  else if (inPlot) move(cursorNear(time));
}

canvas.addEventListener("pointerdown", (event) => {
  if (event.button) return;
  if (!pressed.size) dragging = "";
  pressed.set(event.pointerId, event);
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => {
  const before = pressed.get(event.pointerId);
  if (before) drag(event, before);
  else showTooltip(event);
});
canvas.addEventListener("lostpointercapture", (event) => pressed.delete(event.pointerId));
canvas.addEventListener("click", click);
canvas.addEventListener("pointerleave", hideTooltip);
lanes.addEventListener("scroll", hideTooltip);

for (const handle of /** @type {HTMLElement[]} */ ([axis, cursorLabel])) {
  let grip = 0; // Where the label was taken, so that the cursor does not jump to the pointer.
  const follow = (/** @type {Point} */ { clientX }) => {
    const found = locate({ clientX: clientX - grip, clientY: -1 });
    if (found) move(cursorNear(found.time), "cursor");
  };
  handle.addEventListener("pointerdown", (event) => {
    const line = cursor.getBoundingClientRect();
    grip = handle === axis ? 0 : event.clientX - (line.left + line.right) / 2;
    if (event.button || (handle === axis && !locate(event)?.inPlot)) return;
    handle.setPointerCapture(event.pointerId);
    if (handle === axis) follow(event);
  });
  handle.addEventListener("pointermove", (event) => handle.hasPointerCapture(event.pointerId) && follow(event));
}

/** @param {WheelEvent} event */
function wheel(event) {
  const [found, unit] = [locate(event), event.deltaMode ? 20 : 1];
  if (!found) return;
  const isSideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
  if (isSideways) pan(((event.deltaX || event.deltaY) * unit) / found.width);
  else if (event.ctrlKey || event.metaKey || event.target !== canvas)
    zoom(Math.exp(clamp(event.deltaY * unit, -30, 30) / 100), found.time, "range");
  else return;
  event.preventDefault();
  hideTooltip();
}

plot.addEventListener("wheel", wheel, { passive: false });
