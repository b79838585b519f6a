// The answer of /history: each life of a name, step by step.

import { el, uncertain } from "../core/dom.js";
import { number } from "../core/format.js";
import { recordLink } from "../core/links.js";
import { duration } from "../core/time.js";
import { colourOf } from "../core/words.js";
import { prose, when } from "./parts.js";

/**
 * @typedef {object} Step
 * @property {number} seq
 * @property {string} time
 * @property {string} what
 * @property {string} message
 * @property {string} [reason]
 * @property {string} [about]
 * @property {number} [count]
 * @property {string} [by]
 * @property {string} [outcome]
 */
/** @typedef {{ uid: string | null, began: { seq: number }, seconds: Record<string, number>, timeline: Step[] }} Life */
/** @typedef {{ lives: Life[], notes: string[] }} History */

const LAST_STEPS = 40;
/** @type {Record<string, string>} */
const TONES = { restart: "stopping", eviction: "preempted", "pod-failed": "failed", deleted: "deleted" };

/** @param {Step} step @param {number} index @param {Step[]} steps */
function entry({ seq, time, what, message, reason, about, count = 1, by, outcome }, index, steps) {
  const isOwnTransition = what === "transition" && !about;
  const tone = what === "ending" ? outcome : isOwnTransition ? "accent" : TONES[what];
  const kind = what === "event" ? reason : (what === "transition" && about) || what.replace("-", " ");
  const label = [kind, what === "changed" && by && `by ${by}`, count > 1 && `×${number(count)}`].filter(Boolean);
  return el(
    "li",
    { class: tone && "major", style: tone ? { "--tone": `var(${colourOf(tone)})` } : null },
    el(
      "div",
      { class: "spread" },
      el("span", { class: "muted" }, when(time, steps[index - 1]?.time), " ", label.join(" ")),
      recordLink(seq, { claim: what === "ending" ? outcome : "" }),
    ),
    el("p", {}, prose(what === "transition" ? message.replace(" -> ", " → ") : message)),
  );
}

/** @param {Life} life @param {number} index @param {Life[]} lives */
function told({ timeline, seconds }, index, lives) {
  const steps = (/** @type {Step[]} */ part) => el("ol", { class: "steps" }, part.map(entry));
  const earlier = timeline.slice(0, -LAST_STEPS);
  const totals = Object.entries(seconds)
    .filter(([, spent]) => spent)
    .map(([state, spent]) => `${state} ${duration(spent)}`);
  return el(
    "div",
    { class: "history-life" },
    lives.length > 1 && el("h4", {}, `Life ${index + 1} of ${lives.length}`),
    el("p", { class: "muted" }, totals.join(" · ")),
    earlier.length > 0 && el("details", {}, el("summary", {}, `${number(earlier.length)} earlier`), steps(earlier)),
    steps(timeline.slice(-LAST_STEPS)),
  );
}

/** It has no heading. @param {History} answer */
export const renderHistory = ({ lives, notes }) => [uncertain(notes), lives.map(told)];
