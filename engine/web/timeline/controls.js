// The controls above the plot.

import { byId, el, fill, options, VERBATIM } from "../core/dom.js";
import { showing } from "../core/frame.js";
import { look } from "../core/log.js";
import { amend, field } from "../core/state.js";
import { parseTime, stamp } from "../core/time.js";
import { BLOCKERS, OUTCOMES } from "../core/words.js";
import { charted, drawn, GPUS, isFiltered } from "./data.js";
import { help } from "./help.js";
import { isInUse } from "./rows.js";
import { move, onShow, show, toolbar } from "./stage.js";
import { cursorTime, cursorTo, everything, extent, halted, isLive, kept, zoom } from "./viewport.js";

/** @typedef {{ target: HTMLInputElement, key: string }} Typing */

const STATES = [
  ["", "Any state"],
  ["waiting", "Waited"],
  ["running", "Ran"],
];
const GROUPS = {
  "Waited for": Object.keys(BLOCKERS),
  "Ended by": Object.keys(OUTCOMES).filter((word) => !(word in BLOCKERS)),
};

/** The time box's text, which stands still under Live while the box has the focus. */
let timeText = "";

/** @param {string} name @param {string} label @param {import("../core/dom.js").Child} choices */
function chooser(name, label, choices) {
  const change = (/** @type {Typing} */ { target }) =>
    move({ [name]: target.value, ...(name !== "resource" && { scroll: "" }) });
  return el("select", { id: `lane-${name}`, "aria-label": label, change }, choices);
}

function states() {
  const chosen = field("state");
  const isGrouped = Object.values(GROUPS).flat().includes(chosen);
  return [
    STATES.some(([value]) => value === chosen) || !isGrouped ? options(STATES, chosen) : STATES.map(option),
    Object.entries(GROUPS).map(([label, words]) =>
      el(
        "optgroup",
        { label },
        words.map((word) => option([word, word])),
      ),
    ),
  ];
}

/** @param {string[]} pair */
const option = ([value, label]) =>
  el("option", { value, selected: value === field("state"), "data-key": value }, label);

/** What cannot be read goes into the address as it is, and the screen then says so. @param {Typing} event */
async function enterTime({ target }) {
  const text = target.value.trim();
  const time = parseTime(text, cursorTime() ?? extent().last);
  if (time !== null && time > extent().last) await look();
  move(time === null ? { ...kept(), ...halted(), at: text } : cursorTo(time));
  target.value = timeText = shownTime();
}

function shownTime() {
  const time = cursorTime() ?? parseTime(field("at"));
  return time === null ? field("at") : stamp(time, 6);
}

function timeBox() {
  if (!(isLive() && document.activeElement?.id === "time")) timeText = shownTime();
  return el("input", {
    id: "time",
    value: timeText,
    "aria-label": "Cursor time, UTC",
    "aria-invalid": Boolean(field("at")) && cursorTime() === null,
    ...VERBATIM,
    change: enterTime,
    keydown: (/** @type {Typing} */ { target, key }) => key === "Escape" && (target.value = timeText),
    blur: show,
  });
}

onShow(() => {
  const { queues = [] } = drawn() ?? {};
  const pairs = (/** @type {string[]} */ names) => names.map((name) => [name, name]);
  const resources = [...new Set(queues.flatMap((queue) => Object.keys(queue.resources)))]
    .filter((name) => name !== GPUS)
    .sort();
  const leaves = queues.filter((queue) => isInUse(queue) && !queue.children.length).map(({ name }) => name);
  toolbar.classList.toggle("filtered", isFiltered());
  fill(
    toolbar,
    el(
      "div",
      { id: "lane-filters" },
      el("input", {
        id: "lane-filter",
        value: field("search"),
        "aria-label": "Filter the lanes",
        placeholder: "Filter lanes",
        ...VERBATIM,
        input: (/** @type {Typing} */ { target }) => move({ search: target.value, scroll: "" }, "search"),
      }),
      chooser("queue", "Queue", options([["", "All queues"], ...pairs(leaves)], field("queue"))),
      chooser("state", "State", states()),
      charted() &&
        queues.length > 0 &&
        chooser("resource", "Charted resource", options([[GPUS, "GPUs"], ...pairs(resources)], charted())),
    ),
    el(
      "div",
      { id: "time-controls" },
      el("label", { for: "time" }, "UTC"),
      timeBox(),
      el(
        "div",
        { class: "joined", role: "group", "aria-label": "Zoom" },
        el("button", { id: "zoom-out", "aria-label": "Zoom out", title: "Zoom out (−)", click: () => zoom(2) }, "−"),
        el(
          "button",
          {
            id: "zoom-in",
            "aria-label": "Zoom in",
            title: "Zoom in (+, or Ctrl and the wheel)",
            click: () => zoom(0.5),
          },
          "+",
        ),
        el("button", { id: "fit", title: "Show the whole log (0)", click: () => move(everything()) }, "Fit"),
      ),
      el(
        "button",
        {
          id: "help-open",
          class: "quiet",
          "aria-label": "Help",
          title: "Keys and gestures",
          click: () => help.showModal(),
        },
        "?",
      ),
    ),
  );
});

// Under Live the address has no cursor, and only the range's length. Before the header turns Live off, it gets both.
byId("live").addEventListener(
  "click",
  () => showing("timeline") && isLive() && amend({ ...halted(), live: field("live") }),
  { capture: true },
);
