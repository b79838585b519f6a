// The table of a view as it was at the cursor.

import { get, inCluster, loader } from "./api.js";
import { banner, byId, el, failure, fill, table } from "./dom.js";
import { logTime, number } from "./format.js";
import { itemLink, recordLink } from "./links.js";
import { matchesSearch } from "./rows.js";
import { state, watch } from "./state.js";
import { currentTab, FINDINGS, showCounts } from "./tabs.js";
import { VIEWS } from "./views.js";

let moment = null;

function row(view, item) {
  const cells = Object.values(VIEWS.get(view).columns).map((column) => {
    const value = typeof column === "string" ? item[column] : column(item);
    return el("td", { title: typeof value === "string" ? value : null }, value || value === 0 ? value : el("span", { class: "muted" }, "–"));
  });
  const chosen = state.select === `${view}/${item.key}`;
  return el("tr", { "aria-current": chosen }, el("td", {}, itemLink({ view, key: item.key })), cells);
}

function render() {
  if (!moment) return;
  const { view, items, counts, seq, complete, notes } = moment;
  const { noun, columns, wide = [] } = VIEWS.get(view);
  const shown = items.filter(({ key }) => matchesSearch(key));
  const headings = Object.keys(columns).map((name) => el("th", { class: wide.includes(name) ? "wide" : null }, name));
  fill(
    byId("items"),
    shown.length > 0 && table(["Name", ...headings], shown.map((item) => row(view, item))),
    !shown.length && el("p", { class: "empty" }, `No ${noun}s ${items.length ? "here match the search" : "at this moment"}.`),
    counts[view] > items.length &&
      el("p", { class: "empty" }, `Only the first ${number(items.length)} of ${number(counts[view])} are listed and searched. For all: schedlog get ${view} --at ${seq} --cluster ${state.cluster}`),
  );
  fill(byId("moment-status"), seq ? ["as of ", recordLink(seq, `record ${seq}`)] : "before the first record");
  banner(byId("moment-banner"), complete ? "" : `Incomplete: ${notes.join(" ")}`);
  showCounts(counts);
}

function clear(content) {
  moment = null;
  fill(byId("items"), content);
  fill(byId("moment-status"));
  banner(byId("moment-banner"), "");
}

const moments = loader(
  (signal) => {
    const view = currentTab() === FINDINGS ? "queues" : currentTab();
    return state.timeline && get(inCluster("moment"), { view, at: state.at && logTime(state.at) }, signal);
  },
  (answer) => {
    moment = answer;
    render();
  },
  (error) => clear(failure(error, moments.restart)),
);

watch(["timeline", "at", "tab"], (changed) => {
  if (!state.timeline) clear();
  else if (!moment) clear(el("p", { class: "empty" }, "Loading…"));
  if (!state.timeline || changed.includes("tab")) moments.restart();
  else moments.refresh();
});
watch(["search", "select"], render);
