// A job's story, in order: each blocker, run and ending, whom it preempted, and the edits of its limits.

import { el } from "../core/dom.js";
import { amount, number, plural, quantity } from "../core/format.js";
import { name } from "../core/links.js";
import { fromLog, toLog } from "../core/time.js";
import { BLOCKERS, colourOf, OUTCOMES } from "../core/words.js";
import { lengthOf, partyLink, spansOf } from "./answer.js";
import { zoomedTo } from "./bar.js";
import { facts, holderLine, quoted, records, sentence, some } from "./facts.js";
import { when } from "./parts.js";

/** @typedef {import("./answer.js").Job} Job */
/** @typedef {import("../core/dom.js").Child} Child */
/**
 * @typedef {object} Card
 * @property {string} time
 * @property {"blocker" | "run" | "ending" | "aside"} kind
 * @property {string} tone
 * @property {Child} title
 * @property {Child} [body]
 * @property {import("./answer.js").Span} [span]
 */

// Of a long story these stay in sight, and what lies between them is folded.
const [FIRST, LAST, LONGEST] = [3, 8, 3];

/** @param {import("./answer.js").Span} span */
const titleOf = (span) => [
  span.what,
  " ",
  el("span", { class: "muted" }, `${span.what === "running" ? "for" : "waited"} ${lengthOf(span)}`),
];

/** @param {Job} job @param {import("./answer.js").Blocked} blocked @param {import("./answer.js").Span} span @returns {Card} */
function ofBlocker(job, { blocker, from, to, detail, advice, holders, holder_count, said, records: seqs }, span) {
  const now = to ? [] : job.why.holders;
  const lines = holders.map((each) =>
    holderLine(job, { ...each, remark: now.find(({ key }) => key === each.key)?.remark }),
  );
  const quotes = (/** @type {boolean} */ wanted) =>
    some(
      said
        .filter(({ agrees }) => agrees === wanted)
        .map(({ message, seq }) => [quoted(message), records([seq], blocker)]),
    );
  const holding = { behind: "In front", teardown: "Stopping" }[blocker] ?? "Held by";
  const body = [
    el("p", {}, sentence(detail || BLOCKERS[blocker]), records(seqs, blocker)),
    facts({
      [to ? "Advice then" : "Advice"]: advice && sentence(advice),
      [holding]: some(lines, holder_count),
      "Scheduler said": quotes(true),
      "Said otherwise": quotes(false),
      "Not modelled": !to && job.why.unmodelled.join(", "),
    }),
  ];
  return { time: from, kind: "blocker", tone: blocker, title: titleOf(span), body, span };
}

/** @param {Job} job @param {import("./answer.js").Ended} ending @returns {Card} */
function ofEnding(job, { time, outcome, by, inferred, detail, said, node, pods, pod_count: count, records: seqs }) {
  const names = pods.map((key) => name(key.slice(key.indexOf("/") + 1)));
  const body = [
    el("p", {}, sentence(detail ?? OUTCOMES[outcome]), records(seqs.slice(0, 8), outcome)),
    facts({
      For: by && [inferred && "most likely ", partyLink(job, { key: by, seq: seqs[0] })],
      Said: said && quoted(said),
      Node: node && name(node),
      Pods: outcome !== "succeeded" && some(names, count),
    }),
  ];
  return { time, kind: "ending", tone: outcome, title: outcome, body };
}

/** Those of one second share a card. @param {Job} job @param {import("./answer.js").Victim[]} victims @returns {Card} */
function ofVictims(job, victims) {
  const lines = victims.map(({ key, records: seqs }) => [
    partyLink(job, { key, seq: seqs[0] }),
    records(seqs.slice(0, 3), "preempted"),
  ]);
  const title = `it preempted ${plural(new Set(victims.map(({ key }) => key)).size, "job")}`;
  return { time: victims[0].time, kind: "aside", tone: "preempted", title, body: some(lines) };
}

/** @param {import("./answer.js").Edit} edit @returns {Card} */
function ofEdit({ time, seq, of, limit, resource, old, new: next, by }) {
  let change = next === null ? "removed" : `set to ${quantity(resource, next)}`;
  if (old !== null && next !== null)
    change = `${next < old ? "cut" : "raised"} from ${amount(resource, old)} to ${quantity(resource, next)}`;
  const words = ["The ", name(limit ?? "limit"), " of ", name(of), ` was ${change}`, by && [" by ", name(by)]];
  return { time, kind: "aside", tone: "idle", title: "a limit was edited", body: el("p", {}, words, records([seq])) };
}

/** @param {Job} job @returns {Card[]} */
function cardsOf(job) {
  const { why } = job;
  const { waits, runs } = spansOf(job);
  return [
    ...why.endings.map((ending) => ofEnding(job, ending)),
    ...why.edits.map(ofEdit),
    ...why.blockers.map((blocked, index) => ofBlocker(job, blocked, waits[index])),
    ...[...Map.groupBy(why.preempted, ({ time }) => time.slice(0, 19)).values()].map((all) => ofVictims(job, all)),
    ...runs.map(
      (span) =>
        /** @type {Card} */ ({
          time: toLog(span.start),
          kind: "run",
          tone: "running",
          title: titleOf(span),
          span,
        }),
    ),
  ].sort((a, b) => fromLog(a.time) - fromLog(b.time));
}

/** @param {Card} card @param {Card | undefined} before */
function item({ time, kind, tone, title, body, span }, before) {
  const zoom = span && span.start < span.end && zoomedTo(span);
  const toBar = () => document.getElementById("life")?.scrollIntoView({ block: "nearest" });
  const at = when(time, before?.time);
  return el(
    "li",
    { class: `story-card ${kind}`, "data-key": `${kind} ${time}`, style: { "--tone": `var(${colourOf(tone)})` } },
    el(
      "div",
      { class: "spread" },
      el("h4", {}, title),
      zoom ? el("a", { href: zoom, click: toBar, "aria-description": "Shows it on the bar" }, at) : at,
    ),
    body,
  );
}

/** @param {Job} job */
export function renderStory(job) {
  const cards = cardsOf(job);
  const length = (/** @type {Card} */ { kind, span }) => (kind === "blocker" && span ? span.end - span.start : 0);
  const longest = cards.toSorted((a, b) => length(b) - length(a)).slice(0, LONGEST);
  /** Each is a card that stays in sight, or those between two that do. @type {Card[][]} */
  const parts = [[]];
  cards.forEach((card, index) => {
    if (index < FIRST || index >= cards.length - LAST || longest.includes(card)) parts.push([card], []);
    else parts[parts.length - 1].push(card);
  });
  const oneDay = cards[0]?.time.slice(0, 10) === cards.at(-1)?.time.slice(0, 10);
  const items = (/** @type {Card[]} */ part) => part.map((card) => item(card, oneDay ? card : undefined));
  const fold = (/** @type {Card[]} */ part) =>
    el(
      "li",
      { class: "story-fold", "data-key": part[0].time },
      el("details", {}, el("summary", {}, `${number(part.length)} more steps`), el("ol", {}, items(part))),
    );
  if (!cards.length) return el("p", { class: "muted" }, "The log shows no wait, run or ending of it.");
  return el(
    "ol",
    {},
    parts.map((part) => (part.length > 4 ? fold(part) : items(part))),
  );
}
