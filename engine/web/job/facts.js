// The makings of a card in a job's story.

import { el } from "../core/dom.js";
import { number, quantities } from "../core/format.js";
import { recordLink } from "../core/links.js";
import { duration } from "../core/time.js";
import { partyLink } from "./answer.js";
import { folded, prose } from "./parts.js";

/** @typedef {import("../core/dom.js").Child} Child */

const SHOWN = 4;

/** Those that have a value. @param {Record<string, Child>} all */
export function facts(all) {
  const known = Object.entries(all).filter(([, value]) => value);
  return (
    known.length > 0 &&
    el(
      "dl",
      {},
      known.map(([term, value]) => [el("dt", {}, term), el("dd", {}, value)]),
    )
  );
}

/** The answer has only the first of `count`. @param {Child[]} items @param {number} [count] @returns {Child} */
export const some = (items, count = 0) =>
  items.length > 0 && [
    folded(items, SHOWN),
    count > items.length && el("p", { class: "muted" }, `${number(count)} in all`),
  ];

/** @param {number[]} seqs @param {string} [claim] */
export const records = (seqs, claim) => seqs.map((seq) => [" ", recordLink(seq, { claim })]);

/** Words that are not schedlog's. @param {string} message */
export const quoted = (message) => el("q", {}, el("bdi", {}, message));

/** One listing does not show for how long it held. @param {import("./answer.js").Job} job @param {import("./answer.js").Holder} holder */
export function holderLine(job, holder) {
  const { resources, seconds, remark, seq } = holder;
  const held = [quantities(resources), seconds && `for ${duration(seconds)}`, remark && `(${remark})`];
  return [
    partyLink(job, holder),
    " ",
    el("span", { class: "muted" }, held.filter(Boolean).join(" ")),
    records([seq], "holder"),
  ];
}

/** A name at its start keeps its case. @param {string} text */
export const sentence = (text) => prose(text.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()));
