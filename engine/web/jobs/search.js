// The search box in the header: a combobox of the jobs, of all history, that have a name with the typed words.

import { inCluster } from "../core/api.js";
import { byId, el, fill } from "../core/dom.js";
import { number } from "../core/format.js";
import { fullName, jobAddress, name } from "../core/links.js";
import { log } from "../core/log.js";
import { source } from "../core/source.js";
import { visit } from "../core/state.js";
import { duration, SECOND } from "../core/time.js";
import { stateOf } from "../job/parts.js";

/**
 * @typedef {object} Match
 * @property {string} key
 * @property {string} kind
 * @property {number} first
 * @property {string} state
 * @property {string | null} blocker
 * @property {string | null} outcome
 * @property {number} created
 * @property {number} lives
 * @property {string | null} via
 */

const SHOWN = 12;
const SETTLE = 120;

const input = /** @type {HTMLInputElement} */ (byId("search"));
const list = el("div", { id: "matches", role: "listbox", "aria-label": "Matching jobs" });
const status = el("p", { id: "search-status", role: "status" });
const popup = el("div", { id: "found", hidden: true, mousedown: (event) => event.preventDefault() }, list, status);
let [isOpen, active] = [false, 0];
/** Enter was pressed ahead of the answer. */
let isEntered = false;

const typed = () => (isOpen && log() ? input.value.trim() : "");

/** @type {import("../core/source.js").Source<{ items: Match[], matched: number }>} */
const matches = source({
  url: () => (typed() ? inCluster("search", { q: typed(), limit: SHOWN }) : null),
  show,
  settle: SETTLE,
});

/** @param {Match} match */
const target = (match) => jobAddress(fullName(match), match.first);

/** @param {boolean} open */
function reset(open) {
  [isOpen, active, isEntered] = [open, 0, false];
  matches.follow();
}

/** Without the focus, a phone puts its keyboard away. */
function leave() {
  input.value = "";
  input.blur();
  reset(false);
}

/** @param {Match} match @param {number} index */
function option(match, index) {
  const age = duration(Math.max((log()?.last ?? 0) - match.created, 0) / SECOND);
  const facts = [match.kind, `${age} old`, match.lives > 1 && `${number(match.lives)} lives`].filter(Boolean);
  return el(
    "a",
    {
      id: `match-${index}`,
      role: "option",
      "aria-selected": index === active,
      tabindex: -1,
      href: target(match),
      click: () => setTimeout(leave), // A link that has left the page is not followed.
    },
    el("strong", {}, name(match.key)),
    el("span", { class: "muted" }, facts.join(" · "), match.via && [" · has ", name(match.via)]),
    stateOf(match),
  );
}

function summary() {
  const { answer, refusal } = matches;
  if (!answer) return refusal?.message ?? "Searching…";
  if (!answer.matched) return ["No job, pod or application has had a name with “", el("bdi", {}, typed()), "”."];
  const count = number(answer.matched);
  if (answer.matched > answer.items.length)
    return `The best ${answer.items.length} of ${count}. Type more of the name.`;
  return answer.matched === 1 ? "1 job matches." : `${count} jobs match.`;
}

function show() {
  const items = matches.answer?.items ?? [];
  active = Math.max(Math.min(active, items.length - 1), 0);
  if (isEntered && items.length) {
    const chosen = target(items[active]);
    leave();
    return visit(chosen);
  }
  isEntered &&= !matches.answer;
  popup.hidden = !typed();
  input.ariaExpanded = String(items.length > 0);
  input.setAttribute("aria-activedescendant", items.length ? `match-${active}` : "");
  fill(list, items.map(option));
  fill(status, typed() && summary());
}

/** @param {KeyboardEvent} event */
function press(event) {
  const count = matches.answer?.items.length ?? 0;
  if (event.isComposing || !["ArrowDown", "ArrowUp", "Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.key === "Escape") return typed() ? reset(false) : leave();
  if (!isOpen) reset(true);
  else if (count && event.key !== "Enter") active = (active + (event.key === "ArrowUp" ? count - 1 : 1)) % count;
  isEntered = event.key === "Enter";
  show();
  list.children[active]?.scrollIntoView({ block: "nearest" });
}

input.role = "combobox";
input.ariaAutoComplete = "list";
input.setAttribute("aria-controls", list.id);
input.after(popup);
input.addEventListener("input", () => reset(true));
input.addEventListener("focus", () => reset(true));
input.addEventListener("blur", () => reset(false));
input.addEventListener("keydown", press);
addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.closest("input, select, textarea, dialog");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || isTyping) return;
  event.preventDefault();
  input.focus();
  input.select();
});
// The scripts can come after the first keys.
queueMicrotask(() => reset(document.activeElement === input));
