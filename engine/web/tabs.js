// The tabs of the lower panel: the views of the schedulers that this cluster has, and the findings.

import { byId, el } from "./dom.js";
import { number } from "./format.js";
import { navigate, state, watch } from "./state.js";
import { VIEWS } from "./views.js";

export const FINDINGS = "findings";

const names = [...VIEWS.keys(), FINDINGS];
const schedulers = new Set();
const tabs = new Map(names.map((name) => {
  const label = name === FINDINGS ? "Findings" : `${VIEWS.get(name).noun}s`;
  const attributes = { id: `tab-${name}`, role: "tab", "aria-controls": "tabpanel", click: () => navigate({ tab: name }) };
  return [name, el("button", attributes, label, el("span", { class: "count" }))];
}));

export function currentTab() {
  if (tabs.has(state.tab)) return state.tab;
  return names.find((name) => state.timeline?.lanes.some(({ view }) => view === name)) ?? "nodes";
}

function show() {
  const current = currentTab();
  for (const [name, tab] of tabs) {
    const offered = name === FINDINGS || name === current || schedulers.has(VIEWS.get(name).scheduler);
    Object.assign(tab, { hidden: !offered || !state.timeline, ariaSelected: String(name === current), tabIndex: name === current ? 0 : -1 });
  }
  byId("tabpanel").setAttribute("aria-labelledby", `tab-${current}`);
  byId("items").hidden = current === FINDINGS;
  byId("findings").hidden = current !== FINDINGS || !state.timeline;
}

/** A scheduler's tabs stay once it has been seen, so that they keep still while the cursor moves. */
export function showCounts(counts) {
  for (const [name, count] of Object.entries(counts)) {
    if (count && VIEWS.has(name)) schedulers.add(VIEWS.get(name).scheduler);
    if (tabs.has(name)) tabs.get(name).lastChild.textContent = count === null ? "" : number(count);
  }
  show();
}

byId("tabs").append(...tabs.values());
byId("tabs").addEventListener("keydown", ({ key, target }) => {
  const shown = [...tabs.values()].filter((tab) => !tab.hidden);
  const here = shown.indexOf(target);
  const index = { ArrowLeft: here - 1, ArrowRight: (here + 1) % shown.length, Home: 0, End: -1 }[key];
  if (index === undefined) return;
  shown.at(index).focus();
  shown.at(index).click();
});

watch(["timeline"], () => {
  if (!state.timeline) {
    schedulers.clear();
    showCounts(Object.fromEntries(names.map((name) => [name, null])));
  }
  for (const { view } of state.timeline?.lanes ?? []) schedulers.add(VIEWS.get(view).scheduler);
  show();
});
watch(["tab"], () => {
  byId("tabpanel").scrollTop = 0;
  show();
  tabs.get(currentTab()).scrollIntoView({ block: "nearest", inline: "nearest" });
});
show();
