// Live: one connection for each cluster tells all of the browser's tabs when its log grows. A hidden tab has no part in it.

import { inCluster, Refusal, request } from "./api.js";
import { advance, look } from "./log.js";
import { field, onChange } from "./state.js";

const SILENCE = 35000; // The server writes about every 10 seconds, so a stream this quiet is dead.

const channel = new BroadcastChannel(`schedlog ${location.pathname}`);
let following = { cluster: "", stop: new AbortController() };

/** Reads until the stream breaks, which `request` takes as any other failure. @param {Response} response @returns {Promise<never>} */
async function listen({ body }) {
  const reader = /** @type {ReadableStream<BufferSource>} */ (body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const timer = setTimeout(() => reader.cancel(), SILENCE);
    const { done, value } = await reader.read().finally(() => clearTimeout(timer));
    if (done) throw new Error("The stream ended.");
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    const head = lines.findLast((line) => line.startsWith('data: {"cluster"'));
    if (!head) continue;
    channel.postMessage(head.slice(6));
    advance(JSON.parse(head.slice(6)));
  }
}

/** @param {string} cluster @param {AbortSignal} signal */
async function follow(cluster, signal) {
  const url = inCluster("head");
  const connect = () => request(url, listen, signal);
  try {
    // Only a secure page has locks. Elsewhere each tab that is in sight has a connection of its own.
    await (navigator.locks?.request(`${channel.name} ${cluster}`, { signal }, connect) ?? connect());
  } catch (error) {
    if (!(signal.aborted || error instanceof Refusal)) throw error;
  }
}

function restart() {
  const cluster = field("live") && !document.hidden ? field("cluster") : "";
  if (cluster === following.cluster) return;
  following.stop.abort();
  following = { cluster, stop: new AbortController() };
  if (!cluster) return;
  follow(cluster, following.stop.signal);
  look();
}

channel.onmessage = ({ data }) => document.hidden || advance(JSON.parse(data));
onChange(restart);
document.addEventListener("visibilitychange", restart);
restart();
