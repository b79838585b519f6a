// The list of keys and gestures.

import { byId, el } from "../core/dom.js";

/** Keys are between backticks. */
const ENTRIES = [
  ["`↑` `↓` `PgUp` `PgDn`", "Move among the lanes"],
  ["`Enter`", "Open the job, and again to enter its details; fold a queue"],
  ["`←` `→`", "Move the cursor; with Shift, ten times as far"],
  ["`Home` `End`", "The first or last lane; on the cursor, the log's ends"],
  ["`[` `]`", "The lane's previous or next change"],
  ["`+` `−` `0`", "Zoom in, zoom out, show the whole log"],
  ["`a` `d`", "Pan earlier or later"],
  ["`f`", "Filter the lanes; Enter goes to the first match"],
  ["`/`", "Find a job in the whole log"],
  ["`l`", "Follow the cluster live"],
  ["`Esc`", "Close what is open, or clear the filter"],
  ["Drag the axis", "Move the cursor"],
  ["Drag the lanes", "Pan"],
  ["`Ctrl` + wheel, pinch", "Zoom; over the axis, the wheel alone does"],
];

export const help = el(
  "dialog",
  { id: "help", "aria-labelledby": "help-title" },
  el(
    "form",
    { method: "dialog", class: "heading" },
    el("h2", { id: "help-title" }, "Keys and gestures"),
    el("button", { class: "quiet", "aria-label": "Close help" }, "✕"),
  ),
  el(
    "dl",
    { class: "content" },
    ENTRIES.map(([keys, meaning]) => [
      el(
        "dt",
        {},
        keys.split("`").map((text, index) => (index % 2 ? el("kbd", {}, text) : text)),
      ),
      el("dd", {}, meaning),
    ]),
  ),
);
byId("timeline").append(help);
