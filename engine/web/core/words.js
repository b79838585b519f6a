// The blockers and the outcomes, in the server's order, each with what it means. Their colours are in theme.css.

import { el } from "./dom.js";

/** @type {Record<string, string>} */
export const BLOCKERS = {
  suspended: "It is suspended or held",
  incomplete: "Its gang lacks pods",
  "queue-closed": "Its queue is missing or closed",
  "never-fits": "It is too large to fit at all",
  constraints: "No node will take it",
  "namespace-quota": "Its namespace's quota is taken",
  backoff: "It sits out a delay after a failure or an eviction",
  teardown: "Pods that must go first are still stopping",
  quota: "Its queue's quota is taken",
  behind: "Another job is in front of it",
  "admission-check": "An admission check is pending",
  volume: "A volume claim is not bound",
  capacity: "The nodes have too little free",
  fragmentation: "What is free is in pieces too small for it",
  startup: "A container cannot start",
  scheduling: "Nothing stands in its way",
  unknown: "The log cannot tell",
};

/** @type {Record<string, string>} */
export const OUTCOMES = {
  succeeded: "Its containers exited with 0",
  failed: "A container exited with an error",
  oom: "A container ran out of memory",
  preempted: "A scheduler took its place or its quota",
  drained: "It was evicted, as by a drain",
  "node-failure": "Its node stopped answering or was removed",
  "node-pressure": "The kubelet evicted it",
  timeout: "A deadline passed",
  stopped: "Someone suspended or stopped it",
  deleted: "Someone deleted it",
  rejected: "It was refused for good",
  unknown: "The log cannot tell",
};

/** The CSS variable with the colour of a blocker, an outcome or a job's state. @param {string} word */
export const colourOf = (word) => `--${/^[a-z-]+$/.test(word) ? word : "unknown"}`;

/** A blocker, an outcome or a state, behind its colour. @param {string} word @param {string} [text] */
export const badge = (word, text = word) =>
  el(
    "span",
    { class: "badge", title: BLOCKERS[word] ?? OUTCOMES[word], style: { "--tone": `var(${colourOf(word)})` } },
    text,
  );
