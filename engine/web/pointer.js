// The mouse, the wheel and fingers on the timeline.

import { describe, describeGaps, describeMark } from "./describe.js";
import { byId, el, fill } from "./dom.js";
import { clamp } from "./format.js";
import { navigate, state, update } from "./state.js";
import { activate, hover, layout, rowAt, scale } from "./timeline.js";
import { cursorTo, pan, zoom } from "./viewport.js";

const [lanes, canvas, tooltip] = ["lanes", "canvas", "tooltip"].map(byId);
const DRAG_FROM = 4;
const MARK_REACH = 7;

const pressed = new Map();
let travelled = 0;

function locate({ clientX, clientY }) {
  const box = canvas.getBoundingClientRect();
  const [now, x, row] = [scale(), clientX - box.left, rowAt(clientY - box.top)];
  const inPlot = x >= now.left;
  const mark = inPlot ? row?.lane?.marks.find(({ t }) => Math.abs(now.x(t) - x) <= MARK_REACH) : null;
  return { row, inPlot, mark, time: now.time(clamp(x, now.left + 0.01, now.width - 0.01)), perPixel: now.perPixel };
}

function showTooltip(event) {
  const { row, inPlot, mark, time, perPixel } = locate(event);
  hover(row);
  canvas.style.cursor = row && (row.lane || !inPlot) ? "pointer" : "";
  const lines = !row ? [] : inPlot ? describe(row, layout.resource, time) : [row.lane?.key ?? row.name];
  if (mark) lines.splice(1, 0, describeMark(mark));
  if (inPlot) lines.push(...describeGaps(time, 2 * perPixel));
  fill(tooltip, lines.map((line) => el("p", {}, line)));
  tooltip.hidden = !lines[0];
  tooltip.style.left = `${clamp(event.clientX + 14, 0, innerWidth - 350)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 4)}px`;
}

function hideTooltip() {
  tooltip.hidden = true;
  hover(null);
}

function drag(event) {
  const before = pressed.get(event.pointerId);
  const [dx, dy] = [event.clientX - before.clientX, event.clientY - before.clientY];
  if (Math.hypot(dx, dy) < DRAG_FROM && !travelled) return;
  travelled += Math.hypot(dx, dy);
  pressed.set(event.pointerId, event);
  hideTooltip();
  canvas.style.cursor = "grabbing";
  const other = [...pressed.values()].find(({ pointerId }) => pointerId !== event.pointerId);
  if (other) {
    const apart = (finger) => Math.max(20, Math.abs(finger.clientX - other.clientX));
    return zoom(apart(before) / apart(event), locate(other).time);
  }
  pan(-dx * scale().perPixel);
  lanes.scrollTop -= dy;
}

function click(event) {
  const { row, inPlot, mark, time } = locate(event);
  const change = inPlot ? cursorTo(mark?.t ?? time) : {};
  if (row?.lane) activate(row, state.live && !mark ? {} : change);
  else if (row && !inPlot) activate(row);
  else navigate(change);
}

canvas.addEventListener("pointerdown", (event) => {
  if (event.button) return;
  if (!pressed.size) travelled = 0;
  pressed.set(event.pointerId, event);
  canvas.setPointerCapture(event.pointerId);
});
canvas.addEventListener("pointermove", (event) => state.timeline && (pressed.has(event.pointerId) ? drag : showTooltip)(event));
canvas.addEventListener("lostpointercapture", (event) => pressed.delete(event.pointerId));
canvas.addEventListener("click", (event) => travelled || click(event));
canvas.addEventListener("pointerleave", hideTooltip);
lanes.addEventListener("scroll", hideTooltip);

for (const handle of [byId("axis"), byId("cursor-label")]) {
  let grip = 0; // Where the label was taken, so that the cursor does not jump to the pointer.
  const change = ({ clientX, clientY }) => cursorTo(locate({ clientX: clientX - grip, clientY }).time);
  handle.addEventListener("pointerdown", (event) => {
    const line = byId("cursor").getBoundingClientRect();
    grip = handle.id === "axis" ? 0 : event.clientX - (line.left + line.right) / 2;
    if (event.button || (handle.id === "axis" && !locate(event).inPlot)) return;
    handle.setPointerCapture(event.pointerId);
    navigate(change(event));
  });
  handle.addEventListener("pointermove", (event) => handle.hasPointerCapture(event.pointerId) && update(change(event)));
}

function wheel(event) {
  if (!state.timeline) return;
  const unit = event.deltaMode ? 20 : 1;
  const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
  if (sideways) pan((event.deltaX || event.deltaY) * unit * scale().perPixel);
  else if (event.ctrlKey || event.metaKey || event.target !== canvas) {
    zoom(Math.exp(clamp(event.deltaY * unit, -30, 30) / 100), locate(event).time);
  } else return;
  event.preventDefault();
  hideTooltip();
}

byId("plot").addEventListener("wheel", wheel, { passive: false });
