// The dialog of one record: what in it shows the claim that it is cited for, what it changed, and all of it.

import { inCluster } from "../core/api.js";
import { banner, byId, el, fill } from "../core/dom.js";
import { isForeign, jobLink, name, recordLink } from "../core/links.js";
import { log } from "../core/log.js";
import { lacking, source } from "../core/source.js";
import { addressOf, field, go } from "../core/state.js";
import { exact, fromLog } from "../core/time.js";
import { badge, BLOCKERS, OUTCOMES } from "../core/words.js";
import { changeList, proofList } from "./record-fields.js";

/** @typedef {{ seq: number, time: string, type: string, kind?: string, app?: string, queue?: string, object?: { metadata?: { namespace?: string, name?: string } } }} Stored */
/** @typedef {{ job: string, job_first: number, by: string, by_first: number | null, inferred: boolean, records: number[], tie: number | null }} Preempted */
/**
 * @typedef {object} Evidence
 * @property {Stored} record
 * @property {Stored | null} previous
 * @property {import("./record-fields.js").Change[]} changes
 * @property {import("./record-fields.js").Shown[]} proof
 * @property {boolean} shows
 * @property {Preempted[]} preemptions
 */

/** @type {Record<string, string>} */
const PARTS = { holder: "It holds what another job waited for", preemptor: "A job was preempted for it" };
const REST = "What is taken of it shows in the records of the holders.";
/** No one record has all of these. @type {Record<string, string>} */
const ONLY_A_PART = {
  quota: `This is the limit. ${REST}`,
  capacity: `This is one node's room. ${REST}`,
  fragmentation: `This is one node's room. ${REST}`,
  incomplete: "This is what the gang needs. Its pods have records of their own.",
};
/** These change with every write. */
const BOOKKEEPING = /^metadata\.(resourceVersion|managedFields)/;

const dialog = /** @type {HTMLDialogElement} */ (byId("record"));
const login = /** @type {HTMLDialogElement} */ (byId("login"));
let isForPrompt = false;
const isNumber = () => /^\d{1,15}$/.test(field("record"));
const close = () => go({ record: "", claim: "" });

/** The address's claim, if a record can show it. */
const claim = () =>
  [PARTS, BLOCKERS, OUTCOMES].some((each) => Object.hasOwn(each, field("claim"))) ? field("claim") : "";

/** @type {import("../core/source.js").Source<Evidence>} */
const evidence = source({
  url: () => (log() && isNumber() ? inCluster(`records/${field("record")}`, { claim: claim() }) : null),
  show,
  renew: async (answer) => answer,
});

/** @param {Stored} record */
function subject({ type, kind, app, queue, object, time }) {
  const key = [object?.metadata?.namespace, object?.metadata?.name].filter(Boolean).join("/") || app || queue;
  const at = addressOf({ page: "timeline", at: time });
  return el(
    "div",
    { class: "subject" },
    el("h3", {}, el("span", { class: "muted" }, object ? kind?.split("/").pop() : type), " ", el("bdi", {}, key)),
    el(
      "p",
      { class: "muted" },
      el("span", {}, object && `${type[0]}${type.slice(1).toLowerCase()} at `, `${exact(fromLog(time))} UTC`),
      el("a", { href: at }, "See this moment on the timeline"),
    ),
  );
}

/** @param {Preempted} preemption @param {number} seq */
function preempted({ job, job_first: first, by, by_first: life, inferred, records, tie }, seq) {
  const others = records.filter((each) => each !== seq).map((each) => [" ", recordLink(each, { claim: "preempted" })]);
  const [victim, taker] = [jobLink({ key: job }, first), life === null ? name(by) : jobLink({ key: by }, life)];
  const isOwn = !isForeign(job) && !isForeign(by);
  return el(
    "p",
    { class: "party" },
    [victim, inferred ? " was preempted, most likely for " : " was preempted for ", taker, ". "],
    inferred && "The scheduler names nobody, but that job was given the room. ",
    tie !== null &&
      isOwn && [
        "The UID that the scheduler gives is that job's, as ",
        recordLink(tie, { text: `record ${tie}`, claim: "preemptor" }),
        " shows. ",
      ],
    isOwn && others.length > 0 && el("span", { class: "muted" }, "See also", others),
  );
}

/** @param {Evidence} answer */
function lead({ record, proof, shows, preemptions }) {
  const cited = claim();
  const caveat = shows
    ? ONLY_A_PART[cited]
    : `This record does not show that by itself${proof.length ? ". This is what it does show." : "."}`;
  if (!cited && !proof.length) return null;
  return el(
    "section",
    { class: "proof", "aria-label": "What it shows" },
    cited &&
      el(
        "p",
        { class: "claim" },
        "Cited for ",
        PARTS[cited] ? el("strong", {}, cited) : badge(cited),
        el("span", { class: "muted" }, PARTS[cited] ?? BLOCKERS[cited] ?? OUTCOMES[cited]),
      ),
    cited && caveat && el("p", { class: "muted" }, caveat),
    preemptions.map((each) => preempted(each, record.seq)),
    proofList(record, proof),
  );
}

/** @param {Evidence} answer */
function changed({ record, previous, changes: all }) {
  const changes = all.filter(({ path }) => !BOOKKEEPING.test(path));
  if (!previous)
    return (record.object || record.app) && el("p", { class: "muted" }, "The log has no earlier record of it.");
  const since = recordLink(previous.seq, { text: `record ${previous.seq}` });
  if (!changes.length)
    return el(
      "p",
      { class: "muted" },
      all.length ? "Only its version and field managers changed since " : "Nothing changed since ",
      since,
      ".",
    );
  return el(
    "details",
    { class: "changes", open: true },
    el("summary", {}, "What changed ", el("span", { class: "muted" }, `(${changes.length})`)),
    el("p", { class: "muted" }, "Since ", since, `, at ${exact(fromLog(previous.time))} UTC`),
    changeList(changes),
  );
}

function content() {
  const { answer, refusal } = evidence;
  if (!isNumber()) return banner(`“${field("record")}” is not the number of a record.`);
  if (refusal?.status === 403)
    return el("p", { class: "empty" }, "This record is about another team's work, so you cannot open it.");
  if (!answer) return lacking(evidence);
  const whole = el("pre", { tabindex: 0 }, JSON.stringify(answer.record, null, 2));
  return [
    subject(answer.record),
    lead(answer),
    changed(answer),
    el("details", { class: "whole" }, el("summary", {}, "The whole record"), whole),
  ];
}

function show() {
  if (!field("record") || !log()) return dialog.close();
  fill(
    dialog,
    el(
      "div",
      { class: "heading" },
      el(
        "h2",
        { id: "record-title", tabindex: -1, autofocus: true },
        isNumber() ? `Record ${field("record")}` : "Record",
      ),
      el("button", { class: "quiet", "aria-label": "Close", click: close }, "✕"),
    ),
    el("div", { class: "content", "data-key": field("record") }, content()),
  );
  if (login.open) return; // It must stay on top.
  if (!dialog.open) dialog.showModal();
  else if (document.activeElement === document.body) byId("record-title").focus();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  isForPrompt = event.key === "Escape" && login.open;
  if (event.key !== "Escape" || isForPrompt || !dialog.open) return;
  event.preventDefault();
  event.stopPropagation(); // The screen beneath has its own use for it.
  close();
}

// One Escape cancels all the dialogs that opened without a click. If it was meant for the token's, this one comes back.
addEventListener("keydown", onKey, true);
dialog.addEventListener("cancel", () => isForPrompt || close());
dialog.addEventListener("close", show);
dialog.addEventListener("click", ({ target }) => target === dialog && close());
