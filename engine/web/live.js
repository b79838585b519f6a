// Live mode: follows the change feed, and loads the timeline again when it moves.

import { inCluster, request } from "./api.js";
import { byId, say } from "./dom.js";
import { refresh } from "./loading.js";
import { state, watch } from "./state.js";

const REFRESH_EVERY = 1000;
const LONGEST_PAUSE = 15000;
const SILENCE = 35000; // The server writes about every 10 seconds, so a stream this quiet is dead.

let following = null;
let due = null;

/** A log that is slow to fold is asked less often, so that one page cannot keep the server busy. */
function refreshSoon() {
  due ??= setTimeout(() => {
    due = null;
    if (state.live && !document.hidden) refresh();
  }, Math.max(REFRESH_EVERY, 3 * (state.timeline?.took ?? 0)));
}

/**
 * What a change says is not needed, only that one came. Each connection starts from now and begins with
 * a refresh, so nothing is missed and no cursor can expire. Keep-alives count too: they move the log's end.
 */
async function listen(signal, connected) {
  const silent = new AbortController();
  const response = await request(inCluster("changes"), {}, AbortSignal.any([signal, silent.signal]));
  const reader = response.body.getReader();
  connected();
  for (let done = false; !done; ) {
    refreshSoon();
    const timer = setTimeout(() => silent.abort(new Error("The feed went silent.")), SILENCE);
    ({ done } = await reader.read().finally(() => clearTimeout(timer)));
  }
}

async function follow(signal) {
  const tell = (text) => signal.aborted || say(byId("live-status"), text);
  let pause = REFRESH_EVERY;
  tell("Live: connecting…");
  while (!signal.aborted) {
    try {
      await listen(signal, () => {
        pause = REFRESH_EVERY;
        tell("Live: following");
      });
      tell("Live: reconnecting…");
    } catch (error) {
      tell(`Live: reconnecting… ${error.message}`);
      refreshSoon();
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
    pause = Math.min(2 * pause, LONGEST_PAUSE);
  }
}

function restart() {
  following?.abort();
  following = new AbortController();
  say(byId("live-status"), "");
  if (state.live && state.cluster) follow(following.signal);
}

watch(["live", "cluster"], restart);
document.addEventListener("visibilitychange", refreshSoon);
restart();
