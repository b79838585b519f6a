// What is around every screen: the header, the choice of a cluster, and what stands in a screen's place without a log.

import { byId, el, fill, options } from "./dom.js";
import { number, plural } from "./format.js";
import { chosen, clusters, log, onNews, refusal, renew } from "./log.js";
import { addressOf, amend, field, go, onChange, screen, visit } from "./state.js";
import { stamp } from "./time.js";

const TITLES = { jobs: "Jobs", timeline: "Timeline", reports: "Reports" };

/** Whether this screen is in sight, on a log that has records. @param {import("./state.js").Screen} name */
export const showing = (name) => screen() === name && log() !== null;

/** @returns {string[] | null} A heading and a text. */
function obstacle() {
  const status = chosen();
  if (refusal) return ["This page is closed to you", refusal.message];
  if (!clusters || (!status && clusters.some(({ cluster }) => cluster === field("cluster")))) return ["Loading…", ""];
  if (status?.error) return [`The log of ${status.cluster} cannot be read`, status.error];
  if (log()) return null;
  if (field("cluster") && !status && clusters.length)
    return [`There is no log of ${field("cluster")} that you may see`, "Choose another cluster above."];
  return [
    status ? `The log of ${status.cluster} is empty` : "Nothing is recorded yet that you may see",
    "Record a cluster with schedlog run, load a file with schedlog import, or try schedlog demo. This page looks again every few seconds.",
  ];
}

function freshness() {
  const now = log();
  if (!now) return null;
  if (now.stale) return el("strong", {}, `Nothing recorded since ${stamp(now.last)} UTC`);
  if (now.unseen && !field("live"))
    return el(
      "button",
      { click: renew, title: "The log has grown since this was asked" },
      `Show ${plural(now.unseen, "new record")}`,
    );
  return el(
    "span",
    { title: `${number(now.seq)} records` },
    `${field("live") ? "Live, at" : "Up to"} ${stamp(now.last)} UTC`,
  );
}

function show() {
  if (!field("cluster") && clusters?.length) {
    return amend({
      cluster: clusters.reduce((newest, each) => ((each.time ?? "") > (newest.time ?? "") ? each : newest)).cluster,
    });
  }
  const [current, blocked] = [screen(), obstacle()];
  const names = (clusters ?? []).map(({ cluster }) => [cluster, cluster]);
  fill(byId("cluster"), options(names, field("cluster")));
  /** @type {HTMLSelectElement} */ (byId("cluster")).value = field("cluster");
  byId("cluster").hidden = !field("cluster");
  fill(
    byId("screens"),
    Object.entries(TITLES).map(([page, title]) =>
      el(
        "a",
        { href: addressOf({ page, live: field("live") }), "aria-current": page === current ? "page" : null },
        title,
      ),
    ),
  );
  fill(byId("freshness"), freshness());
  byId("live").ariaPressed = String(Boolean(field("live")));
  byId("notice").hidden = !blocked;
  fill(byId("notice"), blocked && [el("h2", {}, blocked[0]), el("p", {}, blocked[1])]);
  for (const name of [...Object.keys(TITLES), "job"]) byId(name).hidden = Boolean(blocked) || name !== current;
  document.body.dataset.screen = current;
  const subject = field("select").split("/").slice(-2).join("/") || (current !== "job" && TITLES[current]);
  document.title = [subject, field("cluster"), "schedlog"].filter(Boolean).join(" · ");
}

byId("cluster").addEventListener("change", ({ target }) => {
  const page = screen() === "job" ? "jobs" : screen();
  visit(addressOf({ cluster: /** @type {HTMLSelectElement} */ (target).value, page, live: field("live") }));
});
byId("live").addEventListener("click", () =>
  go(field("live") ? { live: "" } : { live: "1", at: "", until: "", page: screen() === "job" ? "" : screen() }),
);
onChange(show);
onNews(show);
show();
