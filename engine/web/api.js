// Requests to the server, with the token that it may ask for.

import { byId } from "./dom.js";
import { state } from "./state.js";

const TOKEN = "schedlog-token";
let asking = null;

function askForToken(refused) {
  asking ??= new Promise((resolve) => {
    const dialog = byId("login");
    byId("login-error").hidden = !refused;
    dialog.onclose = () => {
      const token = byId("token");
      if (token.validity.valid) sessionStorage.setItem(TOKEN, token.value.trim());
      token.value = "";
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

/** The response to a path under the clusters. Empty parameters are left out. */
export async function request(path, parameters = {}, signal = null) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  const url = `api/v1/clusters${path}${query && "?"}${query}`;
  for (;;) {
    const token = sessionStorage.getItem(TOKEN);
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const response = await fetch(url, { headers, signal, cache: "no-store" }).catch((error) => {
      throw signal?.aborted ? error : new Error("The server cannot be reached. Is schedlog serve still running?");
    });
    if (response.ok) return response;
    if (response.status !== 401) {
      const body = await response.json().catch(() => ({}));
      const message = body.error ?? `The server answered with status ${response.status}.`;
      throw Object.assign(new Error(message), { status: response.status });
    }
    if (token === sessionStorage.getItem(TOKEN)) await askForToken(token !== null);
  }
}

/** A path in the chosen cluster. A key keeps its slashes. */
export const inCluster = (...parts) =>
  `/${[state.cluster, ...parts.join("/").split("/")].map(encodeURIComponent).join("/")}`;

export const get = async (path, parameters, signal) => (await request(path, parameters, signal)).json();

/**
 * Keeps one request in flight. `refresh` lets it finish and then asks once more, so that a drag shows
 * answers all along; `restart` drops it, for when its answer would be about something else.
 * `load` returns null when there is nothing to ask.
 */
export function loader(load, show, fail) {
  let running = null;
  let again = false;

  async function restart() {
    running?.abort();
    const mine = (running = new AbortController());
    again = false;
    try {
      const answer = await load(mine.signal);
      if (answer && running === mine) show(answer);
    } catch (error) {
      if (running === mine) fail(error);
    }
    if (running !== mine) return;
    running = null;
    if (again) restart();
  }

  function refresh() {
    if (running) again = true;
    else restart();
  }

  return { refresh, restart };
}
