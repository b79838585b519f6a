// The shape of each outcome's mark, around the origin. A kind of ending has one shape, and its outcomes differ in colour.

import { svg } from "./dom.js";
import { colourOf } from "./words.js";

const DISC = "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0z";
const TRIANGLE = "M-5.5 -5h11l-5.5 10z";
const CROSS = "M-5 -3l2 -2l3 3l3 -3l2 2l-3 3l3 3l-2 2l-3 -3l-3 3l-2 -2l3 -3z";
const DIAMOND = "M0 -5.5l5.5 5.5l-5.5 5.5l-5.5 -5.5z";
const SQUARE = "M-3.5 -3.5h7v7h-7z";

/** @type {Record<string, string>} */
const SHAPES = {
  succeeded: DISC,
  preempted: TRIANGLE,
  failed: CROSS,
  oom: CROSS,
  timeout: CROSS,
  rejected: CROSS,
  drained: DIAMOND,
  "node-failure": DIAMOND,
  "node-pressure": DIAMOND,
};

/** As an SVG path. @param {string} outcome */
export const shapeOf = (outcome) => SHAPES[outcome] ?? SQUARE;

/** @param {string} outcome */
export const markOf = (outcome) =>
  svg(
    "svg",
    { class: "mark", viewBox: "-6 -6 12 12" },
    svg("path", { d: shapeOf(outcome), style: { fill: `var(${colourOf(outcome)})` } }),
  );
