// Requests to the server: the token that it may ask for, and the one place that tries again.

import { byId, el, fill } from "./dom.js";
import { field } from "./state.js";

/** @typedef {Record<string, string | number | false | null | undefined | string[]>} Parameters */

const TOKEN = "schedlog-token";
const FIRST_PAUSE = 500;
const LONGEST_PAUSE = 8000;
const PASSING = [502, 503, 504];

/** @type {Promise<void> | null} */
let asking = null;
/** Those that wait to try again: how to wake each, and what went wrong. @type {Map<() => void, string>} */
const waiting = new Map();

/** An answer that asking again would not change. */
export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {boolean} refused */
function askForToken(refused) {
  asking ??= new Promise((resolve) => {
    const dialog = /** @type {HTMLDialogElement} */ (byId("login"));
    const token = /** @type {HTMLInputElement} */ (byId("token"));
    byId("login-error").hidden = !refused;
    dialog.onclose = () => {
      if (token.validity.valid) sessionStorage.setItem(TOKEN, token.value.trim());
      token.value = "";
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

function wakeAll() {
  for (const wake of [...waiting.keys()]) wake();
}

function showTrouble() {
  const [cause] = waiting.values();
  byId("trouble").hidden = !cause;
  if (cause) fill(byId("trouble"), `${cause} Trying again… `, el("button", { click: wakeAll }, "Try now"));
}

/** @param {number} milliseconds @param {string} cause @param {AbortSignal | undefined} signal @returns {Promise<void>} */
function pause(milliseconds, cause, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      waiting.delete(wake);
      setTimeout(showTrouble, FIRST_PAUSE); // If it fails again at once, the banner does not flicker.
      resolve();
    };
    const timer = setTimeout(wake, milliseconds);
    signal?.addEventListener("abort", wake);
    waiting.set(wake, cause);
    showTrouble();
  });
}

/** A route of the chosen cluster. A key keeps its slashes, and empty parameters are left out. @param {string} path @param {Parameters} parameters */
export function inCluster(path, parameters = {}) {
  const pairs = Object.entries(parameters).flatMap(([name, value]) =>
    [value]
      .flat()
      .filter((each) => each || each === 0)
      .map((each) => [name, String(each)]),
  );
  const query = String(new URLSearchParams(pairs));
  return `api/v1/clusters/${[field("cluster"), ...path.split("/")].map(encodeURIComponent).join("/")}${query && "?"}${query}`;
}

/**
 * What `read` makes of the response. While the server is away or busy, this goes on trying until the signal aborts.
 * @template T @param {string} url @param {(response: Response) => Promise<T>} read @param {AbortSignal} [signal]
 * @returns {Promise<T>} Rejects with a Refusal, or with the signal's reason.
 */
export async function request(url, read, signal) {
  for (let next = FIRST_PAUSE, failed = false; ; next = Math.min(2 * next, LONGEST_PAUSE), failed = true) {
    const token = sessionStorage.getItem(TOKEN);
    let cause = "The server cannot be reached.";
    try {
      const response = await fetch(url, {
        headers: token ? { Authorization: `Bearer ${token}` } : {},
        signal,
        cache: "no-store",
      });
      if (response.ok) {
        if (failed) wakeAll();
        next = FIRST_PAUSE;
        return await read(response);
      }
      if (response.status === 401) {
        if (token === sessionStorage.getItem(TOKEN)) await askForToken(token !== null);
        continue;
      }
      const { error = `the server answered with status ${response.status}` } = await response.json().catch(() => ({}));
      cause = `${error[0].toUpperCase()}${error.slice(1)}${/[.?]$/.test(error) ? "" : "."}`;
      if (!PASSING.includes(response.status)) throw new Refusal(cause, response.status);
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof Refusal) throw error;
    }
    await pause(next, cause, signal);
  }
}

/** @param {string} url @param {AbortSignal} [signal] @returns {Promise<any>} */
export const get = (url, signal) => request(url, (response) => response.json(), signal);

addEventListener("online", wakeAll);
