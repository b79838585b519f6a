// The answer of /pods: a job's pods at one moment, by role.

import { el, uncertain } from "../core/dom.js";
import { number } from "../core/format.js";
import { name } from "../core/links.js";
import { fromLog, stamp } from "../core/time.js";
import { badge } from "../core/words.js";
import { folded } from "./parts.js";

/** @typedef {{ name: string, phase: string, node: string | null, terminating: boolean }} Pod */
/** @typedef {{ seq: number, time: string | null, tasks: Record<string, Pod[]>, complete: boolean, notes: string[] }} Pods */

const SHOWN = 8;
/** @type {Record<string, string>} */
const TONES = {
  Pending: "waiting",
  Running: "running",
  Succeeded: "succeeded",
  Failed: "failed",
  Terminating: "stopping",
};

/** @param {Pod} pod */
const phaseOf = ({ phase, terminating }) => (terminating ? "Terminating" : phase);

/** @param {Pod} pod */
const row = (pod) => [
  el("span", {}, name(pod.name), pod.node && el("span", { class: "muted" }, " on ", name(pod.node))),
  badge(TONES[phaseOf(pod)] ?? "idle", phaseOf(pod)),
];

/** @param {[string, Pod[]]} task */
function role([title, pods]) {
  const counts = [...Map.groupBy(pods, phaseOf)].map(([phase, all]) => `${number(all.length)} ${phase.toLowerCase()}`);
  return el(
    "div",
    { class: "pod-role", "data-key": title },
    el("div", { class: "spread" }, el("h4", {}, name(title)), el("span", { class: "muted" }, counts.join(", "))),
    folded(pods.map(row), SHOWN, "pod-list"),
  );
}

/** It says of which moment it is, and has no heading. @param {Pods} answer */
export function renderPods({ time, tasks, complete, notes }) {
  const [roles, at] = [Object.entries(tasks), time ? `${stamp(fromLog(time))} UTC` : "the log's start"];
  const none = complete ? `It had no pods at ${at}.` : `The log shows no pods of it at ${at}.`;
  return [uncertain(notes), el("p", { class: "muted" }, roles.length ? `At ${at}` : none), roles.map(role)];
}
