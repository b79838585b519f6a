// The table of a view as it was at the cursor.

import { inCluster } from "../core/api.js";
import { el, table, uncertain, VERBATIM } from "../core/dom.js";
import { amount, clamp, number } from "../core/format.js";
import { isForeign, name, recordLink } from "../core/links.js";
import { lacking } from "../core/source.js";
import { field } from "../core/state.js";
import { learnViews, selectedLane, views } from "./selection.js";
import { asking, here, move } from "./stage.js";
import { cursorParameter, cursorTime, kept } from "./viewport.js";

/** @import { Cell, Column, Moment, Use, View } from "./answers.js" */
/** @import { Child } from "../core/dom.js" */

export const FINDINGS = "findings";
const PAGE = 100;
const SETTLE = 40;

/** @type {import("../core/source.js").Source<Moment>} */
export const moment = asking(
  {
    url() {
      const [at, tab] = [cursorParameter(), field("tab")];
      // Without a cursor, this is asked only for the names of the views.
      if (at === null) return inCluster("moment");
      if (tab === FINDINGS) return inCluster("moment", { at });
      return inCluster("moment", {
        at,
        view: tab,
        choose: !tab && "true",
        search: field("filter"),
        offset: field("offset"),
        limit: PAGE,
      });
    },
    settle: SETTLE,
  },
  (answer) => learnViews(answer.views),
);

/** The answer at the cursor, if there is one. */
export const atCursor = () => (cursorTime() === null ? null : moment.answer);

/** Several notes are folded, as the panel is low. @param {string[]} notes */
export const caveats = (notes) =>
  notes.length > 1
    ? el("details", {}, el("summary", { class: "banner" }, `Incomplete, for ${notes.length} reasons`), uncertain(notes))
    : uncertain(notes);

/** @param {Use} use */
function meter({ resource, used, limit }) {
  if (limit === null) return amount(resource, used / 1000);
  const bar = el("span", { class: "meter", style: { "--full": `${clamp((100 * used) / limit || 0, 0, 100)}%` } });
  const text = `${amount(resource, used / 1000)} / ${amount(resource, limit / 1000)}`;
  return [bar, text.replace(/ (\w+)( \/ \S+ \1)$/, "$2")]; // One unit is said once.
}

/** @param {View | undefined} view @param {Column} column @param {Cell} value @returns {Child} */
function content(view, column, value) {
  if (value === null || value === "") return el("span", { class: "muted" }, "–");
  if (typeof value === "object") return meter(value);
  if (!column.is_state) return el("bdi", {}, String(value));
  const tone = new Map(Object.entries(view?.tones ?? {})).get(String(value)) ?? "idle";
  return el("span", { class: "badge", style: { "--tone": `var(--${tone})` } }, String(value));
}

/** @param {Moment} answer */
function rows({ view, seq, items, columns, rows }) {
  const [info, stay] = [views?.find((each) => each.name === view), kept()];
  return items.map(({ key }, index) => {
    const href = here({
      ...stay,
      select: `${view}/${key}`,
      life: info?.waits ? String(seq) : "",
      scroll: info?.waits ? "" : field("scroll"),
    });
    const isChosen = field("select") === `${view}/${key}` || Boolean(info?.waits && selectedLane()?.key === key);
    return el(
      "tr",
      { "data-key": key, "aria-current": isChosen },
      el("td", {}, isForeign(key) ? name(key) : el("a", { href }, name(key))),
      rows[index].map((value, at) =>
        el("td", { class: columns[at].wide ? "wide" : null }, content(info, columns[at], value)),
      ),
    );
  });
}

/** @param {Moment} answer */
function pager({ matched, items }) {
  const offset = Number(field("offset"));
  if (!offset && matched <= items.length) return null;
  const to = (/** @type {number} */ start, /** @type {string} */ text) =>
    el("a", { href: here({ offset: start > 0 ? String(start) : "" }) }, text);
  return el(
    "p",
    { class: "pager" },
    items.length
      ? `${number(offset + 1)} to ${number(offset + items.length)} of ${number(matched)}`
      : `${number(matched)} in all`,
    offset > 0 && to(items.length ? offset - PAGE : 0, "Previous"),
    offset + items.length < matched && to(offset + PAGE, "Next"),
  );
}

export function tableTools() {
  const answer = atCursor();
  return [
    el(
      "span",
      { id: "moment-status" },
      answer &&
        (answer.seq ? ["as of ", recordLink(answer.seq, { text: `record ${answer.seq}` })] : "before the first record"),
    ),
    el("input", {
      id: "table-filter",
      value: field("filter"),
      "aria-label": "Filter the table",
      placeholder: "Filter table",
      ...VERBATIM,
      input: (/** @type {{ target: HTMLInputElement }} */ { target }) =>
        move({ filter: target.value, offset: "" }, "filter"),
    }),
  ];
}

/** @param {string} tab */
export function tableContent(tab) {
  const answer = atCursor();
  if (field("at") && cursorTime() === null) return el("p", { class: "empty" }, "The cursor is at no time of the log.");
  // Unseen, the last rows of this view keep the scrollbar and the headings still while the cursor moves.
  const shown = answer ?? (moment.latest?.view === tab ? moment.latest : null);
  const noun = views?.find((each) => each.name === tab)?.noun;
  const none = field("filter") ? `No ${noun} at this moment matches the filter.` : `No ${noun}s at this moment.`;
  return [
    answer && caveats(answer.notes),
    shown?.items.length
      ? el(
          "div",
          { id: "items", class: answer ? null : "awaited" },
          table(["Name", ...shown.columns.map(({ title }) => title)], rows(shown)),
        )
      : answer && !answer.matched && el("p", { class: "empty" }, none),
    answer ? pager(answer) : lacking(moment),
  ];
}
