// What `select` stands for: one life of a job, or an item that is no job, such as a queue or a node.

import { inCluster } from "../core/api.js";
import { fullName } from "../core/links.js";
import { field } from "../core/state.js";
import { parseTime, toLog, toMoment } from "../core/time.js";
import { asking } from "./stage.js";

/** @import { Lane, View } from "./answers.js" */
/** @import { Why } from "../job/answer.js" */
/** @import { Source } from "../core/source.js" */

const JOB = "job";

/** The built-in views, once the server has named them. @type {View[] | null} */
export let views = null;

/** @param {View[]} named */
export function learnViews(named) {
  views = named;
}

/** `isJob` is null until the views are known. */
export function selected() {
  if (!field("select")) return null;
  const [name, ...rest] = field("select").split("/");
  const view = views?.find((each) => each.name === name);
  return { name, view, key: rest.join("/"), isJob: name === JOB || (views && Boolean(view?.waits)) };
}

/** @param {Lane} lane */
export const selecting = (lane) => ({ select: `${JOB}/${fullName(lane)}`, life: String(lane.first) });

/** What cannot be read goes to the server as it is, and its refusal is shown. */
const life = () => toMoment(field("life")) ?? field("life");

/** An item of a view, such as a Workload, belongs to a job, which `why` names. @type {Source<Why>} */
export const owner = asking({
  url() {
    const item = selected();
    return item?.view?.waits ? inCluster(`why/${field("select")}`, { until: life() }) : null;
  },
  renew: async (answer) => answer,
});

/** @type {Source<{ why: Why, lane: Lane }>} */
export const job = asking({
  url() {
    const [item, at] = [selected(), parseTime(field("at"))];
    if (item?.name === JOB) return inCluster(`job/${item.key}`, { life: life() });
    const then = life() || (at !== null && toLog(at));
    return owner.answer?.job ? inCluster(`job/${fullName(owner.answer.job)}`, { life: then }) : null;
  },
});

export const selectedLane = () => job.answer?.lane ?? null;

/** Whether a lane may yet turn out to be selected. */
export function isAwaited() {
  const item = selected();
  if (!item || item.isJob === false) return false;
  return !(job.answer || job.refusal || owner.refusal || (owner.answer && !owner.answer.job));
}
