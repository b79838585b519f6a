// Use and cost by team, over time.

import { el, table } from "../core/dom.js";
import { fixed, sum } from "../core/format.js";
import { lacking } from "../core/source.js";
import { fromLog, stretch } from "../core/time.js";
import { byTeam, givenPrices, labels, team } from "./answers.js";
import { bars, swatch, unfolder } from "./bars.js";
import { columns } from "./columns.js";
import { hours, linked, share } from "./figures.js";
import { teamsOf } from "./teams.js";
import { showsCost, useControls } from "./use_controls.js";
import { jobsOf } from "./window.js";

/** @typedef {import("./answers.js").UsageRow} UsageRow */
/** @typedef {import("./answers.js").Period} Period */
/** @typedef {import("./teams.js").Series} Series */

const gpuHours = (/** @type {UsageRow} */ row) => row.gpu_seconds / 3600;
const cost = (/** @type {UsageRow} */ row) => row.cost ?? 0;
const periodName = (/** @type {Period} */ { key }) => key.slice(0, 16).replace("T", " ");

/** Jobs without GPUs cost something only if there are prices for the rest. */
const costly = () =>
  Object.keys(givenPrices()?.resources ?? {}).some((name) => !/gpu|mig|tpu/.test(name)) ? "any,no-gpu" : "any";

/** @param {import("./answers.js").Usage} usage */
function draw(usage) {
  const [[by, unit], isPriced] = [usage.by.split(","), usage.total.cost !== undefined];
  const costName = usage.currency ? `Cost (${usage.currency})` : "Cost";
  const [value, measure, model] = showsCost() ? [cost, costName, costly()] : [gpuHours, "GPU-hours", "any"];
  const charged = usage.items.filter((row) => row.gpu_seconds || row.cost);
  const { series, foldable } = teamsOf(charged, by, value);
  if (!series.length) return "No job held a GPU in this window.";
  const jobs = (/** @type {Series} */ { filter }, /** @type {import("./window.js").Stretch} */ when, held = model) =>
    filter && jobsOf(when, { ...filter, model: held, sort: "gpu-seconds" });
  const byPeriod = series.map(({ rows }) => Map.groupBy(rows, (row) => row.by[unit]));
  const grid = usage.periods.map((period) => ({
    period,
    cells: series.map((each, index) => {
      const rows = byPeriod[index].get(period.key) ?? [];
      const amount = sum(rows.map(value));
      const text = `${periodName(period)}${period.partial ? " (partial)" : ""} · \u2068${each.name}\u2069 · ${measure}: ${fixed(amount)}`;
      return {
        name: each.name,
        tone: each.tone,
        pattern: each.pattern,
        rows,
        value: amount,
        text,
        href: amount ? jobs(each, period) : null,
      };
    }),
  }));
  const label = (/** @type {Period} */ period) => periodName(period).slice({ minute: 11, hour: 5 }[unit] ?? 0);
  const partial = usage.periods.filter((each) => each.partial);
  const whole = value(usage.total);
  const legend = series.map((each) => {
    const [amount, seconds] = [sum(each.rows.map(value)), sum(each.rows.map((row) => row.gpu_seconds))];
    const href = jobs(each, usage, amount ? model : costly());
    return {
      name: [swatch(each), linked(href, each.name)],
      segments: [],
      figures: [hours(seconds), ...(isPriced ? [fixed(sum(each.rows.map(cost)))] : []), share(amount, whole)],
    };
  });
  const total = {
    name: "All",
    segments: [],
    figures: [hours(usage.total.gpu_seconds), ...(isPriced ? [fixed(cost(usage.total))] : []), ""],
  };
  const chart = [
    el(
      "div",
      { class: "beside" },
      el(
        "div",
        {},
        whole > 0 &&
          columns(
            grid.map(({ period, cells }) => ({ label: label(period), partial: period.partial, segments: cells })),
            `${measure} in each ${unit}, ${usage.timezone}`,
          ),
        partial.length > 0 &&
          el(
            "p",
            { class: "aside" },
            `* Only a part of that ${unit}: ${partial.map(({ since, until }) => stretch(fromLog(since), fromLog(until))).join(", and ")} UTC.`,
          ),
      ),
      el(
        "div",
        { class: "legend" },
        bars(["Team", "GPU-hours", ...(isPriced ? [costName] : []), "Share"], [...legend, total]),
        foldable > 0 && unfolder("teams", foldable),
      ),
    ),
    el(
      "details",
      {},
      el("summary", {}, `${measure} by ${unit}, as a table`),
      el(
        "div",
        { class: "scrolls" },
        table(
          [usage.timezone, ...series.map(({ name }) => el("th", { class: "figure" }, el("bdi", {}, name)))],
          grid.map(({ period, cells }) =>
            el(
              "tr",
              {},
              el("th", { scope: "row", title: period.key }, periodName(period), period.partial && " (partial)"),
              cells.map((cell) =>
                el("td", { class: "figure" }, linked(cell.href, cell.value ? fixed(cell.value) : "0")),
              ),
            ),
          ),
        ),
      ),
    ),
  ];
  const lines = grid.flatMap(({ period: { key, since, until, partial }, cells }) =>
    cells.map(({ name, rows }) => [
      key,
      since,
      until,
      partial ? "yes" : "no",
      name,
      sum(rows.map(gpuHours)),
      ...(isPriced ? [sum(rows.map(cost)), usage.currency] : []),
    ]),
  );
  return {
    chart,
    lines: [[unit, "since", "until", "partial", by, "gpu_hours", ...(isPriced ? ["cost", "currency"] : [])], ...lines],
  };
}

/** @type {import("./panel.js").Report<import("./answers.js").Usage>} */
export const use = {
  id: "use",
  title: "Use and cost by team",
  counts:
    "The GPUs that each team's jobs requested, times the hours that they held them, whether or not the GPUs were busy.",
  from: byTeam,
  wide: true,
  controls: useControls,
  obstacle: () =>
    !team() &&
    (labels.answer ? el("p", { class: "empty" }, "No job or namespace in this window has a label.") : lacking(labels)),
  draw,
};
