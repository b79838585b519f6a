// An answer that is kept in step with the address, so that no part of the screen shows another question's.

import { get, Refusal } from "./api.js";
import { banner, el } from "./dom.js";
import { onNews } from "./log.js";
import { onChange } from "./state.js";

const SHORTEST_ROUND = 700;

/**
 * @template T
 * @typedef {object} Source
 * @property {T | null} answer That of the present question. Null while it is awaited, or if it was refused.
 * @property {T | null} latest The last that came, whatever its question: for a picture that moves meanwhile, never for a figure.
 * @property {Refusal | null} refusal
 * @property {() => void} follow Looks at the question again, for one that depends on another source's answer.
 * @property {() => void} afresh Drops the answer, and asks the same question again.
 */

/**
 * @template T
 * @typedef {object} Question
 * @property {() => string | null} url What to ask in the present state, or null for nothing.
 * @property {() => void} show Runs after every change of the address or of the source.
 * @property {number} [settle] Milliseconds for which a new question must stand before it is asked, as during a drag.
 * @property {(answer: T, url: string, signal: AbortSignal) => Promise<T>} [renew] Brings an answer up to the log's end. By default it asks again.
 * @property {(answer: T) => boolean} [isBehind] Whether to renew an answer now, although nobody has asked for that.
 * @property {boolean} [once] It costs too much to be asked again when the log grows.
 */

/** @template T @param {Question<T>} question @returns {Source<T>} */
export function source({ url, show, settle = 0, isBehind, once, renew = (_, asked, signal) => get(asked, signal) }) {
  /** @type {Source<T>} */
  const state = { answer: null, latest: null, refusal: null, follow, afresh };
  /** @type {string | null} */
  let asked = null;
  let running = new AbortController();
  let [busy, again, timer] = [false, false, 0];

  async function ask() {
    if (asked === null) return;
    const { signal } = running;
    const began = performance.now();
    [busy, again] = [true, false];
    try {
      const answer = await (state.answer === null ? get(asked, signal) : renew(state.answer, asked, signal));
      if (signal.aborted) return;
      Object.assign(state, { answer, latest: answer, refusal: null });
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Refusal)) throw error;
      Object.assign(state, { answer: null, latest: null, refusal: error });
    }
    // It rests, so that one page cannot keep a worker busy, and its quick questions leave time for its slow ones.
    const took = performance.now() - began;
    timer = setTimeout(() => (again ? ask() : (busy = false)), Math.max(SHORTEST_ROUND - took, took / 3));
    show();
  }

  function follow() {
    const wanted = url();
    if (wanted !== asked) {
      running.abort();
      clearTimeout(timer);
      [asked, running, busy] = [wanted, new AbortController(), true];
      Object.assign(state, { answer: null, refusal: null }, wanted === null && { latest: null });
      timer = setTimeout(ask, state.latest === null ? 0 : settle);
    }
    show();
  }

  function afresh() {
    asked = null;
    follow();
  }

  onChange(follow);
  onNews((wanted) => {
    follow();
    if (once) return;
    wanted ||= state.answer !== null && Boolean(isBehind?.(state.answer));
    if (wanted && busy) again = true;
    else if (wanted) ask();
  });
  queueMicrotask(follow);
  return state;
}

/** What stands in the place of an answer that is not there. @param {Source<unknown>} from */
export const lacking = ({ refusal }) =>
  refusal ? banner(refusal.message) : el("p", { class: "loading", role: "status" }, "Reading the log…");
