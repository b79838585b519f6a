// The lower panel: a tab for each view of the schedulers that the cluster has, and one for the findings.

import { byId, el, fill } from "../core/dom.js";
import { clamp, number } from "../core/format.js";
import { field } from "../core/state.js";
import { findingCount, findingsContent } from "./findings.js";
import { views } from "./selection.js";
import { divider, lower, move, onShow, panes } from "./stage.js";
import { atCursor, FINDINGS, moment, tableContent, tableTools } from "./table.js";

const USUAL_SHARE = 28;

/** The tables' share of the height, in percent. */
const share = () => clamp(Number(field("tables")) || USUAL_SHARE, 6, 75);

/** @param {KeyboardEvent} event */
function onKey(event) {
  const tabs = [...byId("tabs").querySelectorAll("button")];
  const at = tabs.findIndex((tab) => tab === event.target);
  const index = { ArrowLeft: at - 1, ArrowRight: (at + 1) % tabs.length, Home: 0, End: -1 }[event.key];
  if (index === undefined) return;
  event.preventDefault();
  tabs.at(index)?.focus();
  tabs.at(index)?.click();
}

/** A count that is awaited keeps its room, unseen. @param {string} name @param {string} label @param {number | null | undefined} count @param {boolean} isCurrent */
function tab(name, label, count, isCurrent, isAwaited = count === null) {
  const click = () => {
    move({ tab: name, offset: "" });
    // On a small screen the tables lie below the edge.
    panes.scrollTo({ top: panes.scrollHeight });
  };
  return el(
    "button",
    {
      id: `tab-${name}`,
      role: "tab",
      "aria-controls": "tabpanel",
      "aria-selected": isCurrent,
      tabindex: isCurrent ? 0 : -1,
      click,
    },
    label,
    el("span", { class: isAwaited ? "count awaited" : "count" }, typeof count === "number" && number(count)),
  );
}

onShow(() => {
  const [answer, known] = [atCursor(), moment.latest?.cluster === field("cluster") ? moment.latest : null];
  const current = field("tab") || (known?.view ?? "");
  const filled = views?.filter(({ name }) => known?.counts[name] || name === current) ?? [];
  // A scheduler that has jobs keeps its empty tabs, so that they stand still while the cursor moves.
  const isOffered = (/** @type {import("./answers.js").View} */ view) =>
    filled.some((each) => each === view || (each.waits && each.scheduler === view.scheduler));
  const offered = views?.filter((view) => isOffered(view) || moment.refusal) ?? [];
  // Among several schedulers, the jobs of one would pass for all, and two tabs may have one name.
  const isMixed = new Set(offered.flatMap(({ waits, scheduler }) => (waits ? scheduler : []))).size > 1;
  panes.style.setProperty("--lower", `${share()}%`);
  divider.ariaValueNow = String(share());
  fill(
    lower,
    el(
      "div",
      { class: "tabbar" },
      el(
        "div",
        { id: "tabs", role: "tablist", "aria-label": "Views", keydown: onKey },
        [...Map.groupBy(offered, ({ scheduler }) => scheduler)].map(([scheduler, own]) => [
          isMixed &&
            own.some(({ waits }) => waits) &&
            el("span", { class: "scheduler", "aria-hidden": true }, scheduler),
          own.map(({ name, noun }) => tab(name, `${noun}s`, known?.counts[name], name === current, !answer)),
        ]),
        tab(FINDINGS, "Findings", findingCount(), current === FINDINGS),
      ),
      current !== FINDINGS && tableTools(),
    ),
    el(
      "div",
      {
        id: "tabpanel",
        role: "tabpanel",
        "aria-labelledby": `tab-${current}`,
        "data-key": `${current} ${field("offset")}`,
      },
      current === FINDINGS ? findingsContent() : tableContent(current),
    ),
  );
});

/** @param {number} percent */
const resize = (percent) => move({ tables: clamp(percent, 6, 75).toFixed(0) }, "divider");

divider.addEventListener("pointerdown", (event) => {
  event.preventDefault();
  divider.setPointerCapture(event.pointerId);
});
divider.addEventListener("pointermove", ({ pointerId, clientY }) => {
  const { bottom, height } = panes.getBoundingClientRect();
  if (divider.hasPointerCapture(pointerId)) resize((100 * (bottom - clientY)) / height);
});
divider.addEventListener("keydown", ({ key }) => {
  const by = { ArrowUp: 5, ArrowDown: -5 }[key];
  if (by) resize(share() + by);
});
