// A record's fields for reading: those of a proof, and those that changed.

import { el } from "../core/dom.js";

/** @typedef {{ label: string, paths: (string | number)[][], only: string[] }} Shown */
/** @typedef {{ path: string, from?: unknown, to?: unknown }} Change */

/** @param {unknown} value @returns {value is Record<string, unknown>} */
const hasFields = (value) => typeof value === "object" && value !== null;

/** @param {unknown} value */
const isFlat = (value) => !hasFields(value) && String(value).length <= 48;

/** @param {unknown} value @returns {import("../core/dom.js").Child} */
function readable(value) {
  if (typeof value === "string" && value.trim().split("\n").length > 8) return el("pre", { tabindex: 0 }, value);
  if (!hasFields(value)) return el("bdi", {}, String(value));
  if (!Object.keys(value).length) return el("span", { class: "muted" }, "empty");
  if (Array.isArray(value))
    return el(
      "ul",
      {},
      value.map((each) => el("li", {}, readable(each))),
    );
  const { name, ...rest } = value;
  const isNamed = typeof name === "string";
  return el(
    "div",
    { class: "pairs" },
    isNamed && el("bdi", { class: "named" }, name),
    Object.entries(isNamed ? rest : value).map(([key, each]) =>
      el("div", { class: isFlat(each) ? null : "long" }, el("bdi", { class: "muted" }, key), " ", readable(each)),
    ),
  );
}

/** The values are read here, from the record as this viewer may see it. @param {unknown} record @param {Shown} shown */
function valuesOf(record, { paths, only }) {
  return paths
    .map((path) => path.reduce((value, step) => (hasFields(value) ? value[step] : undefined), record))
    .filter((value) => value !== undefined)
    .map((value) =>
      only.length && hasFields(value)
        ? Object.fromEntries(only.filter((key) => (value[key] ?? "") !== "").map((key) => [key, value[key]]))
        : value,
    );
}

/** @param {unknown} record @param {Shown[]} proof */
export function proofList(record, proof) {
  const rows = proof.map((shown) => {
    const values = valuesOf(record, shown);
    const title = shown.paths.map((path) => path.join(".")).join("\n");
    return (
      values.length > 0 && [
        el("dt", { title }, shown.label),
        el("dd", {}, readable(values.length > 1 ? values : values[0])),
      ]
    );
  });
  return el("dl", {}, rows);
}

/** @param {Change[]} changes */
export function changeList(changes) {
  const side = (/** @type {unknown} */ value, /** @type {"del" | "ins"} */ tag) =>
    value !== undefined && el(tag, {}, hasFields(value) ? readable(value) : el("bdi", {}, JSON.stringify(value)));
  const row = (/** @type {Change} */ { path, from, to }) =>
    el(
      "li",
      {},
      el(
        "code",
        {},
        path.split(/(?=[.[])/).map((part) => [el("wbr"), part]),
      ),
      el("div", {}, side(from, "del"), side(to, "ins")),
    );
  return el("ul", { class: "rows" }, changes.map(row));
}
