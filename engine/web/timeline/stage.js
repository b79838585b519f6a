// The screen's fixed elements, and the one pass that renders all of its parts anew.

import { byId, el } from "../core/dom.js";
import { showing } from "../core/frame.js";
import { source } from "../core/source.js";
import { address, go } from "../core/state.js";

const div = (/** @type {string} */ id, attributes = {}) => el("div", { id, ...attributes });

export const toolbar = div("toolbar");
export const problems = div("problems", { role: "status" });
export const legend = el("ul", { id: "legend", "aria-label": "Legend" });
export const axis = el("canvas", { id: "axis", "aria-hidden": true });
export const canvas = el("canvas", { id: "canvas", "aria-hidden": true });
export const filler = div("filler");
export const lanes = el(
  "div",
  { id: "lanes", role: "application", tabindex: 0, "aria-label": "Lanes", "aria-describedby": "lane-status" },
  canvas,
  filler,
);
export const cursorLabel = el("span", { id: "cursor-label" });
export const cursor = el(
  "div",
  { id: "cursor", role: "slider", tabindex: 0, "aria-label": "Time cursor" },
  cursorLabel,
);
export const vacancy = div("vacancy", { role: "status" });
export const plot = el("div", { id: "plot" }, axis, lanes, cursor, vacancy);
export const laneStatus = el("span", { id: "lane-status" });
export const laneCount = el("span", { id: "lane-count" });
export const caveat = el("span", { id: "caveat" });
export const part = el("span", { id: "part" });
export const divider = div("divider", {
  role: "separator",
  tabindex: 0,
  "aria-orientation": "horizontal",
  "aria-label": "Height of the tables",
});
export const lower = el("section", { id: "lower", "aria-label": "The cluster at the cursor" });
export const detail = el("aside", { id: "detail", "aria-labelledby": "detail-title", tabindex: -1, hidden: true });
export const tooltip = div("tooltip", { role: "tooltip", hidden: true });
export const panes = el(
  "div",
  { id: "panes" },
  el(
    "div",
    { id: "upper" },
    toolbar,
    problems,
    legend,
    plot,
    el("div", { id: "status" }, laneStatus, caveat, laneCount, part),
  ),
  divider,
  lower,
);
byId("timeline").append(panes, detail, tooltip);

/** @type {(() => void)[]} */
const questions = [];
/** @type {(() => void)[]} */
const renderers = [];
let isDue = false;

export function show() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    try {
      for (const follow of questions) follow();
      if (showing("timeline")) for (const render of renderers) render();
    } finally {
      isDue = false;
    }
  });
}

/** @param {() => void} render */
export function onShow(render) {
  renderers.push(render);
}

/**
 * A source of this screen. Its question may depend on the answers of those that were made before it.
 * @template T @param {Omit<import("../core/source.js").Question<T>, "show">} question
 * @param {(answer: T) => void} [take] Sees the answer before any question or part of the screen does.
 */
export function asking(question, take) {
  /** @type {import("../core/source.js").Source<T>} */
  const made = source({
    ...question,
    url: () => (showing("timeline") ? question.url() : null),
    show() {
      if (made.answer) take?.(made.answer);
      show();
    },
  });
  questions.push(made.follow);
  return made;
}

/** An address without `page` would leave this screen as its fields change. @param {import("../core/state.js").Fields} change */
export const here = (change) => address({ page: "timeline", ...change });

/** @param {import("../core/state.js").Fields} change @param {string} [gesture] */
export const move = (change, gesture) => go({ page: "timeline", ...change }, gesture);
