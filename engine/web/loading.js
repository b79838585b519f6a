// Which cluster and which window of its log are loaded, and what stands in their place until then.

import { get, inCluster, loader } from "./api.js";
import { banner, byId, el, fill, options } from "./dom.js";
import { logTime, parseTime } from "./format.js";
import { thinnedIn } from "./series.js";
import { navigate, state, update, watch } from "./state.js";
import { cursorTo, toEnd } from "./viewport.js";

const SETTLE = 250;
const LOOK_AGAIN = 5000;
const FINER_AT = 8; // A thinned chart is fetched again once the window is this many screens wide.

let clusters = [];
let asked = null; // The range that the loaded window was fetched for; null for the server's default.
let timer = null;
let opening = !state.cluster; // A link says where to look; otherwise the page chooses.

export function notice(title, text, action) {
  byId("notice").hidden = !title;
  if (title) fill(byId("notice"), el("h2", {}, title), text && el("p", {}, text), action);
}

function fail(error) {
  byId("plot").ariaBusy = "false";
  if (state.timeline) return banner(byId("timeline-banner"), `The timeline could not be refreshed. ${error.message}`);
  notice("The timeline could not be loaded", error.message, el("button", { click: start }, "Try again"));
}

function awaitRecords(title) {
  notice(title, "Record a cluster with schedlog run, load a file with schedlog import, or try schedlog demo. This page looks again every few seconds.");
  clearTimeout(timer);
  timer = setTimeout(start, LOOK_AGAIN);
}

/** The last preemption, or else the time when the longest queue was longest. */
function tellingMoment({ lanes, queues }) {
  const preemptions = lanes.flatMap((lane) => lane.marks).filter((mark) => mark.what === "preemption");
  if (preemptions.length) return preemptions.reduce((latest, mark) => Math.max(latest, mark.t), 0);
  const points = queues.flatMap((queue) => queue.waiting).filter(([, count]) => count);
  return points.length ? points.reduce((most, point) => (point[1] >= most[1] ? point : most))[0] : null;
}

async function load(signal) {
  if (!state.cluster) return null;
  byId("plot").ariaBusy = "true";
  const { range, timeline } = state;
  const log = clusters.find((each) => each.cluster === state.cluster);
  const first = timeline?.firstTime ?? parseTime(log?.first_time);
  const last = timeline?.lastTime ?? parseTime(log?.time);
  const bounds = {};
  const inLog = range && last !== null && range[0] < last && range[1] > first;
  const wanted = inLog ? [1.5 * range[0] - 0.5 * range[1], 1.5 * range[1] - 0.5 * range[0]] : null;
  if (wanted) {
    bounds.since = logTime(Math.max(wanted[0], first));
    if (wanted[1] < last && !state.live) bounds.until = logTime(wanted[1]);
  }
  const began = performance.now();
  const answer = await get(inCluster("timeline"), bounds, signal);
  return { answer, wanted, stray: range && !inLog, took: performance.now() - began };
}

function show({ answer, wanted, stray, took }) {
  byId("plot").ariaBusy = "false";
  if (!answer.last) return awaitRecords(`The log of ${answer.cluster} is empty`);
  asked = wanted;
  const before = state.timeline;
  const [firstTime, lastTime] = [answer.first, answer.last].map(parseTime);
  const timeline = { ...answer, firstTime, lastTime, took, thinned: thinnedIn(answer) };
  const atEnd = !before || (state.range && state.range[1] >= before.lastTime);
  banner(byId("timeline-banner"), answer.truncated ? "This window has more jobs than can be shown. Zoom in to see all of a shorter one." : "");
  update(stray ? { timeline, range: null } : { timeline });
  if (state.live) {
    if (atEnd) update(toEnd());
  } else if (state.at === null) update({ at: (opening && tellingMoment(answer)) || lastTime });
  else if (!before && !state.range && state.at >= firstTime) update(cursorTo(state.at));
  opening = false;
}

const windows = loader(load, show, fail);
export const refresh = windows.refresh;

function needsAnother() {
  const { range, timeline } = state;
  if (!range) return asked !== null;
  const [from, to] = [Math.max(range[0], timeline.firstTime), Math.min(range[1], timeline.lastTime)];
  const [start, end] = asked ?? [timeline.start, timeline.end];
  const coarse = end - start > FINER_AT * (range[1] - range[0]) && timeline.thinned.size > 0;
  return from < start || to > end || coarse;
}

function openCluster() {
  const names = new Set([...clusters.map((each) => each.cluster), state.cluster]);
  options(byId("cluster"), [...names].map((name) => [name, name]), state.cluster);
  update({ timeline: null, focus: null, folded: new Set() });
  banner(byId("timeline-banner"), "");
  notice(`Reading the log of ${state.cluster}…`);
  windows.restart();
}

export async function start() {
  try {
    clusters = await get("");
  } catch (error) {
    return fail(error);
  }
  if (state.cluster) return openCluster();
  if (!clusters.length) return awaitRecords("Nothing is recorded yet");
  opening = true;
  update({ cluster: clusters.reduce((newest, each) => ((each.time ?? "") > (newest.time ?? "") ? each : newest)).cluster });
}

watch(["cluster"], () => (state.cluster ? openCluster() : start()));
watch(["range"], () => {
  if (!state.timeline) return;
  clearTimeout(timer);
  timer = setTimeout(() => state.timeline && needsAnother() && windows.restart(), state.range ? SETTLE : 0);
});

byId("cluster").addEventListener("change", ({ target }) => {
  opening = true;
  navigate({ cluster: target.value, at: null, range: null, select: "", queue: "", state: "", resource: "", tab: "" });
});
