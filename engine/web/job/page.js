// A job's page: one life of a job, from its sentence down to its records.

import { inCluster } from "../core/api.js";
import { banner, byId, el, fill } from "../core/dom.js";
import { showing } from "../core/frame.js";
import { jobAddress, name } from "../core/links.js";
import { outside } from "../core/log.js";
import { lacking, source } from "../core/source.js";
import { address, field } from "../core/state.js";
import { noTime, parseTime, toLog, toMoment } from "../core/time.js";
import { extentOf } from "./answer.js";
import { narrow, renderBar } from "./bar.js";
import { renderHistory } from "./history.js";
import { asked, renderLead, renderRefusal } from "./lead.js";
import { folded, stateOf, when } from "./parts.js";
import { renderPods } from "./pods.js";
import { renderStory } from "./story.js";
import { renderWaits } from "./waits.js";

/** @typedef {import("./answer.js").Job} Job */
/** @template T @typedef {import("../core/source.js").Source<T>} Source */

const LIVES_SHOWN = 5;
/** The question that the page has been scrolled to its top for. @type {string | null} */
let opened = null;

const question = () =>
  showing("job") && toMoment(field("life")) !== null
    ? inCluster(`job/${asked()}`, { life: toMoment(field("life")) })
    : null;

/** A job that has ended may have no pods left, so they are shown as they were just before. @param {Job} answer */
function podsMoment(answer) {
  if (outside(parseTime(field("at")))) return null;
  if (field("at") || answer.why.state !== "ended") return toMoment(field("at"));
  const [[start, end], ending] = [extentOf(answer), answer.lane.endings.at(-1)];
  return toLog(Math.max(start, (ending?.time ?? end) - 1));
}

/** @type {Source<Job>} */
const job = source({
  url: question,
  show() {
    pods.follow();
    history.follow();
  },
});

/** @type {Source<import("./pods.js").Pods>} */
const pods = source({
  url() {
    const at = job.answer && podsMoment(job.answer);
    return at === null ? null : inCluster(`pods/job/${asked()}`, { life: job.answer?.lane.first, at });
  },
  show,
});

/** It reads many records, and so is asked for only while it is unfolded. @type {Source<import("./history.js").History>} */
const history = source({
  url: () => (job.answer && document.querySelector("#job-history[open]") ? inCluster(`history/job/${asked()}`) : null),
  show,
});

/** @param {Job} answer */
function lives({ lives: all, lane }) {
  const isOneName = all.every(({ key }) => key === lane.key);
  const rows = all.toReversed().map((life) => {
    const label = [when(life.created), !isOneName && [" ", name(life.key)], life.kind !== lane.kind && ` ${life.kind}`];
    const href = jobAddress(asked(), life.first);
    return [
      life.first === lane.first ? el("strong", {}, label, " (this one)") : el("a", { href }, label),
      stateOf(life),
    ];
  });
  return folded(rows, LIVES_SHOWN, "pod-list");
}

/** Those without a UID differ only in when they began. @param {Job} answer @param {import("./history.js").History} all */
function ownHistory({ why, lane }, all) {
  const distance = (/** @type {import("./history.js").Life} */ life) => Math.abs(life.began.seq - lane.first);
  const same = all.lives.filter(({ uid }) => !uid || !why.job?.uid || uid === why.job.uid);
  const own = same.sort((a, b) => distance(a) - distance(b)).slice(0, 1);
  return own.length
    ? renderHistory({ ...all, lives: own })
    : el("p", { class: "muted" }, "Its records are no longer kept.");
}

/** @param {string} id @param {string} title @param {import("../core/dom.js").Child[]} content */
const section = (id, title, ...content) => el("section", { id }, el("h3", {}, title), content);

/** @param {string} name */
const unread = (name) => toMoment(field(name)) === null && noTime(field(name));

/** @param {Job} answer */
const whole = (answer) => [
  el("header", { id: "job-lead" }, renderLead(answer)),
  el("section", { id: "life" }, renderBar(answer)),
  el(
    "div",
    { id: "job-columns" },
    section("story", "What happened", renderStory(answer), renderWaits(answer)),
    el(
      "div",
      {},
      answer.lives.length > 1 && section("job-lives", "Jobs that have had this name", lives(answer)),
      section(
        "job-pods",
        answer.why.state === "ended" && !field("at") ? "Pods, just before it ended" : "Pods",
        banner(unread("at") || outside(parseTime(field("at")))) ||
          (pods.answer ? renderPods(pods.answer) : lacking(pods)),
        field("at") && el("a", { href: address({ at: "" }) }, "Show its latest pods"),
      ),
      el(
        "details",
        { id: "job-history", toggle: history.follow },
        el("summary", {}, el("h3", {}, "History, record by record")),
        history.answer ? ownHistory(answer, history.answer) : lacking(history),
      ),
    ),
  ),
];

function show() {
  if (question() && question() !== opened) scrollTo(0, 0);
  opened = question();
  const { answer, refusal } = job;
  fill(
    byId("job"),
    showing("job") &&
      el(
        "div",
        { class: "sheet", "data-key": opened },
        banner(unread("life")) || (answer ? whole(answer) : refusal ? renderRefusal(refusal) : lacking(job)),
      ),
  );
}

narrow.addEventListener("change", show);
