// The legend of what is in sight.

import { el } from "../core/dom.js";
import { badge, BLOCKERS, OUTCOMES } from "../core/words.js";
import { charted } from "./data.js";
import { markOf } from "../core/marks.js";

/** @import { Gap } from "./answers.js" */
/** @import { Row } from "./rows.js" */
/** @import { Range } from "./viewport.js" */

/** @param {string} outcome */
const ending = (outcome) => el("li", { title: OUTCOMES[outcome] }, markOf(outcome), outcome);

/** @param {Row[]} rows @param {Gap[]} gaps @param {Range} range */
export function legendOf(rows, gaps, { from, to }) {
  const [spans, outcomes] = [new Set(), new Set()];
  let [hasShort, hasQuota] = [false, false];
  for (const row of rows) {
    if (!row.lane) hasQuota ||= Boolean(row.queue?.resources[charted()]?.quota?.length);
    for (const { what, short, start, end } of row.lane?.spans ?? []) {
      if (start > to || (end ?? Infinity) < from) continue;
      spans.add(what);
      hasShort ||= short;
    }
    for (const { outcome, time } of row.lane?.endings ?? []) if (time >= from && time <= to) outcomes.add(outcome);
  }
  return [
    ["running", ...Object.keys(BLOCKERS)].filter((word) => spans.has(word)).map((word) => el("li", {}, badge(word))),
    hasShort && el("li", { class: "short", title: "It runs, while some of its pods wait" }, "short of pods"),
    Object.keys(OUTCOMES)
      .filter((word) => outcomes.has(word))
      .map(ending),
    hasQuota && el("li", { class: "limit" }, "queue's quota"),
    gaps.length > 0 && el("li", { class: "gap", title: "The recording was interrupted" }, "gap"),
  ];
}
