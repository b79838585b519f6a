// The teams of a chart: the largest by themselves, and the rest as one.

import { plural, sum } from "../core/format.js";
import { isForeign } from "../core/links.js";
import { isUnfolded } from "./bars.js";
import { groupName, NONE } from "./figures.js";

/** @typedef {import("./answers.js").UsageRow} UsageRow */
/** @typedef {import("./bars.js").Look & { name: string, rows: UsageRow[], filter: Record<string, string> | null }} Series */

const [MOST, TONES, PATTERNS] = [7, 8, 5];

/** The jobs list's filter for some teams. @param {string} by @param {string[]} keys */
function only(by, keys) {
  if (!by.startsWith("label:")) return ["namespace", "queue"].includes(by) ? { [by]: keys.join(",") } : null;
  const label = by.slice("label:".length);
  if (keys[0] === NONE) return { selector: `!${label}` };
  return { selector: keys.length === 1 ? `${label}=${keys[0]}` : `${label} in (${keys.join(",")})` };
}

/**
 * Jobs of no team, and those that a tenant may not see, are never folded in with the rest.
 * @param {UsageRow[]} items @param {string} by @param {(row: UsageRow) => number} value
 * @returns {{ series: Series[], foldable: number }} `foldable` counts the teams, if they are many.
 */
export function teamsOf(items, by, value) {
  const groups = Map.groupBy(items, (row) => row.by[by]);
  const totals = new Map([...groups].map(([key, rows]) => [key, sum(rows.map(value))]));
  const keys = [...totals].sort((a, b) => b[1] - a[1]).map(([key]) => key);
  const named = keys.filter((key) => key !== NONE && !isForeign(key));
  const rest = named.length > MOST + 1 && !isUnfolded("teams") ? named.slice(MOST) : [];
  /** @param {string[]} some @param {string} name @param {string} tone @param {number} pattern @returns {Series} */
  const one = (some, name, tone, pattern) => ({
    name,
    tone,
    pattern,
    rows: some.flatMap((key) => groups.get(key) ?? []),
    filter: isForeign(some[0]) ? null : only(by, some),
  });
  const noun = by.replace(/^label:(.*)/, "$1 label");
  const series = [
    ...named
      .slice(0, named.length - rest.length)
      .map((key, index) => one([key], key, `--team-${index % TONES}`, index % PATTERNS)),
    ...(rest.length ? [one(rest, plural(rest.length, "other"), "--idle", 0)] : []),
    ...keys.filter((key) => key === NONE).map((key) => one([key], groupName(key, noun), "--scheduling", 3)),
    ...keys.filter(isForeign).map((key) => one([key], groupName(key, noun), "--scheduling", 1)),
  ];
  return { series, foldable: named.length > MOST + 1 ? named.length : 0 };
}
