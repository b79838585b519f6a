// The controls in the header and above the timeline.

import { byId, options } from "./dom.js";
import { day, parseTime, stamp } from "./format.js";
import { resources } from "./series.js";
import { cursorTime, navigate, selection, state, update, watch } from "./state.js";
import { layout } from "./timeline.js";
import { cursorTo, toEnd, zoom } from "./viewport.js";

const STATES = [
  ["", "Any state"], ["waiting", "Waited"], ["running", "Ran"], ["preemption", "Was preempted"],
  ["restart", "Restarted"], ["stopping", "Was stopping"], ["done", "Done"], ["failed", "Failed"], ["idle", "Idle"],
];
const [search, time] = ["search", "time"].map(byId);
const on = (id, name, listener) => byId(id).addEventListener(name, listener);
let editing = false;

function showFilters() {
  const { queues = [], lanes = [] } = state.timeline ?? {};
  const names = new Set([state.queue, ...queues.map(({ name }) => name), ...lanes.map(({ queue }) => queue)]);
  options(byId("queue"), [["", "All queues"], ...[...names].filter(Boolean).sort().map((name) => [name, name])], state.queue);
  options(byId("state"), STATES, state.state);
  options(byId("resource"), (state.timeline ? resources() : []).map((name) => [name, name]), layout.resource);
  byId("resource").hidden = !layout.resource;
  if (search.value !== state.search) search.value = state.search;
}

function showTime() {
  if (editing) return;
  time.value = cursorTime() === null ? "" : stamp(cursorTime(), 3);
  time.setCustomValidity("");
}

function endEditing() {
  editing = false;
  showTime();
}

function enterTime() {
  const text = time.value.trim();
  const entered = parseTime(text) ?? parseTime(`${day(cursorTime() ?? Date.now())} ${text}`);
  if (entered === null) {
    time.setCustomValidity("Use 2026-03-01 03:12:00, or 03:12 for the same day. Times are UTC.");
    return time.reportValidity();
  }
  navigate(cursorTo(entered));
  endEditing();
}

function showRest() {
  byId("live").ariaPressed = String(state.live);
  document.title = [selection()?.key, state.cluster, "schedlog"].filter(Boolean).join(" · ");
}

on("search", "input", () => (state.search ? update : navigate)({ search: search.value }));
for (const name of ["queue", "state", "resource"]) on(name, "change", ({ target }) => navigate({ [name]: target.value }));
on("time", "input", () => {
  editing = true;
  time.setCustomValidity("");
});
on("time", "keydown", ({ key }) => (key === "Enter" ? editing && enterTime() : key === "Escape" && endEditing()));
on("time", "blur", endEditing);
on("live", "click", () => navigate(state.live ? { live: false, at: cursorTime() } : { live: true, ...toEnd() }));
on("zoom-in", "click", () => zoom(0.5));
on("zoom-out", "click", () => zoom(2));
on("fit", "click", () => navigate({ range: null }));
on("help-open", "click", () => byId("help").showModal());

watch(["timeline", "search", "queue", "state", "resource"], showFilters);
watch(["timeline", "at"], showTime);
watch(["live", "select", "cluster"], showRest);
showFilters();
showRest();
