// The built-in views: their names, their columns, and the colours of their states.

import { el } from "./dom.js";
import { amount, clamp, isGpu, parseQuantity } from "./format.js";

const TONES = {
  waiting: "pending,inqueue,inadmissible,reserved,new,accepted,resuming,incomplete,inconsistent,complete,awaiting replacement",
  running: "running,admitted,starting",
  stopping: "restarting,aborting,completing,terminating,evicting,failing",
  done: "completed,succeeded,finished",
  failed: "failed,rejected,terminated",
};

export const toneOf = (name) =>
  Object.keys(TONES).find((tone) => TONES[tone].split(",").includes(name.toLowerCase())) ?? "idle";

export const badge = (name, tone = name && toneOf(name)) => name && el("span", { class: `state ${tone}` }, name);

const tally = (counts) =>
  Object.entries(counts ?? {})
    .filter(([, count]) => count)
    .map(([name, count]) => `${count} ${name}`)
    .join(", ");

function disagreement({ counts, reported }) {
  const differs = reported && Object.keys(counts).some((name) => counts[name] !== reported[name]);
  return differs ? tally(reported) || "none" : "";
}

/** From [used, limit] pairs of quantities. */
function meter(resource, pairs) {
  if (!pairs.length) return "";
  const [used, limit] = [0, 1].map((side) => pairs.reduce((sum, pair) => sum + parseQuantity(pair[side]), 0));
  const bar = el("span", { class: "meter" });
  bar.style.setProperty("--full", `${clamp((100 * used) / limit || 0, 0, 100)}%`);
  const text = `${amount(resource, used)} / ${amount(resource, limit)}`;
  return el("span", { title: text }, bar, text.replace(/ (\w+)( \/ \S+ \1)$/, "$2")); // One unit is said once.
}

const only = (resource, entries) => entries.filter(([name]) => (resource === "gpu" ? isGpu(name) : name === resource));

const nodeUse = (resource) => (item) =>
  meter(resource, only(resource, Object.entries(item.allocatable)).map(([name, all]) => [item.requested[name], all]));

const queueUse = (resource) => (item) => {
  const uses = only(resource, Object.values(item.flavors).flatMap(Object.entries));
  return meter(resource, uses.map(([, use]) => [use.used, use.quota]));
};

const size = (field) => (item) => item[field]?.length ?? item.sizes[field]; // A moment leaves out long lists.
const status = (field) => (item) => badge(item[field]);

const KUEUE_QUEUE = {
  Pending: (item) => item.counts.pending,
  Reserving: (item) => item.counts.reserving,
  Admitted: (item) => item.counts.admitted,
  CPU: queueUse("cpu"),
  GPU: queueUse("gpu"),
};

/** A column is a field's name, or a function of the item. `waits` marks the views that `why` answers for. */
export const VIEWS = new Map(Object.entries({
  jobs: {
    noun: "Job", scheduler: "Volcano", waits: true, wide: ["Pods", "But reports"],
    columns: {
      Queue: "queue", Phase: status("phase"), Retries: "retries",
      Pods: (item) => tally(item.counts), "But reports": disagreement,
    },
  },
  podgroups: {
    noun: "PodGroup", scheduler: "Volcano", waits: true,
    columns: { Queue: "queue", Phase: status("phase"), Minimum: "min_member", Pods: size("pods") },
  },
  queues: {
    noun: "Queue", scheduler: "Volcano", wide: ["PodGroups", "But reports"],
    columns: {
      State: (item) => (item.exists ? item.state : "(missing)"), Weight: "weight",
      PodGroups: (item) => tally(item.counts), "But reports": disagreement,
    },
  },
  namespaces: {
    noun: "Namespace", scheduler: "Volcano",
    columns: { Weight: "weight", Quotas: (item) => Object.keys(item.quotas).join(", ") },
  },
  groups: {
    noun: "Pod group", scheduler: "Kueue", waits: true,
    columns: {
      Queue: "queue", State: status("state"), Total: "total",
      Members: size("members"), Gated: size("gated"), Failed: "failed",
    },
  },
  workloads: {
    noun: "Workload", scheduler: "Kueue", waits: true,
    columns: { Queue: "queue", State: status("state"), ClusterQueue: "cluster_queue", Priority: "priority" },
  },
  localqueues: {
    noun: "LocalQueue", scheduler: "Kueue", wide: ["CPU", "GPU"],
    columns: { ClusterQueue: "cluster_queue", ...KUEUE_QUEUE },
  },
  clusterqueues: {
    noun: "ClusterQueue", scheduler: "Kueue", wide: ["CPU", "GPU"],
    columns: { Cohort: "cohort", ...KUEUE_QUEUE },
  },
  apps: {
    noun: "Application", scheduler: "YuniKorn", waits: true,
    columns: {
      Queue: "queue", Core: status("state"), Shim: "shim_state",
      CRD: "crd_state", Reported: "reported", Pods: size("pods"),
    },
  },
  nodes: {
    noun: "Node", scheduler: "Kubernetes", wide: ["CPU", "Memory", "GPU"],
    columns: { Pods: size("pods"), CPU: nodeUse("cpu"), Memory: nodeUse("memory"), GPU: nodeUse("gpu") },
  },
}));
