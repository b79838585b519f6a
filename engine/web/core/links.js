// Links to a job and to a record. They are real links, so they can be copied or opened in a tab.

import { el } from "./dom.js";
import { address, addressOf, field } from "./state.js";

/** Whether a name is the stand-in of another team's. @param {string} key */
export const isForeign = (key) => key.startsWith("(other)");

/** A name from a cluster, which cannot reorder the text around it. @param {string} key */
export const name = (key) => el("bdi", {}, isForeign(key) ? "another team's job" : key);

/**
 * The address of a job's page. A name can have had several lives, and `life` chooses the one that it had then.
 * @param {string} key `[KIND/]NAMESPACE/NAME` @param {string | number} [life] A record's number, or a time as the server writes it.
 */
export const jobAddress = (key, life = "") =>
  addressOf({ select: `job/${key}`, life: String(life), live: field("live") });

/** As `why` takes it. @param {{ key: string, kind?: string }} job */
export const fullName = ({ key, kind }) => (kind ? `${kind.toLowerCase()}/${key}` : key);

/** @param {{ key: string, kind?: string }} job @param {string | number} [life] */
export const jobLink = (job, life) =>
  isForeign(job.key) ? name(job.key) : el("a", { href: jobAddress(fullName(job), life) }, name(job.key));

/**
 * Opens a record over the screen. `claim` is what it is cited for, such as `holder` or a blocker or an outcome.
 * @param {number | string} seq @param {{ text?: string, claim?: string }} [more]
 */
export const recordLink = (seq, { text, claim = "" } = {}) =>
  el(
    "a",
    {
      href: address({ record: String(seq), claim }),
      class: text ? null : "seq",
      "aria-label": text ? null : `record ${seq}`,
    },
    text ?? `#${seq}`,
  );

/**
 * A sentence in which each number of "record 12" or "records 12, 13" is a link.
 * @param {string} sentence @param {Map<number, string>} [claims] What each record is cited for.
 */
export const cited = (sentence, claims) =>
  sentence
    .split(/(?<=[( ][Rr]ecord |[( ]records (?:\d+, )*)(\d+)/)
    .map((part, index) => (index % 2 ? recordLink(part, { text: part, claim: claims?.get(Number(part)) }) : part));
