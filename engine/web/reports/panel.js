// What every report has around its chart: a title, a sentence on what it counts, and its download.

import { el } from "../core/dom.js";
import { lacking } from "../core/source.js";
import { field } from "../core/state.js";
import { download } from "./csv.js";

/** @typedef {import("../core/dom.js").Child} Child */
/** @typedef {{ chart: Child, lines: import("./csv.js").Lines }} Drawing `lines` are the chart's figures, under a header. */

/**
 * @template {import("./answers.js").Answer} T
 * @typedef {object} Report
 * @property {string} id
 * @property {string} title
 * @property {string} counts
 * @property {import("../core/source.js").Source<T>} from
 * @property {(answer: T) => Drawing | string} draw A text says that there is nothing to draw.
 * @property {() => Child} [controls]
 * @property {() => Child} [obstacle] What stands in the chart's place, if it cannot be asked for.
 * @property {() => boolean} [isAbsent] Whether it has nothing to offer for this cluster.
 * @property {boolean} [wide]
 */

/** @template {import("./answers.js").Answer} T @param {Report<T>} report */
export function panel({ id, title, counts, from, draw, controls, obstacle, isAbsent, wide }) {
  if (isAbsent?.()) return null;
  const { answer } = from;
  const drawn = answer && draw(answer);
  const days = [answer?.since, answer?.until].map((time) => time?.slice(0, 10));
  const save = (/** @type {Drawing} */ { lines }) =>
    download([field("cluster"), id, ...new Set(days)].join("_"), lines);
  return el(
    "article",
    { id: `report-${id}`, class: wide ? "panel wide" : "panel", "aria-labelledby": `report-${id}-title` },
    el(
      "header",
      {},
      el("h3", { id: `report-${id}-title` }, title),
      answer?.complete === false && el("span", { class: "caution", title: answer.notes.join("\n") }, "Incomplete"),
      drawn &&
        typeof drawn !== "string" &&
        el("button", { "aria-label": `${title}: download CSV`, click: () => save(drawn) }, "↓ CSV"),
    ),
    el("p", { class: "counts" }, counts),
    controls?.(),
    el(
      "div",
      { "data-key": "body", class: "body" },
      typeof drawn === "string"
        ? el("p", { class: "empty" }, drawn)
        : (drawn?.chart ?? (obstacle?.() || lacking(from))),
    ),
  );
}
