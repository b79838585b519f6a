// A report's figures as a file, written as engine/queries/spreadsheet.py does.

import { save } from "../core/dom.js";

/** @typedef {(string | number | null)[][]} Lines */

/** Text that no spreadsheet takes for a formula, and no terminal for a command. @param {string} text */
function inert(text) {
  const printable = text.replace(
    /(?! )[\p{C}\p{Z}]/gu,
    (each) => `\\u${each.codePointAt(0)?.toString(16).padStart(4, "0")}`,
  );
  return /^ *[=+\-@\uff1d\uff0b\uff0d\uff20]/.test(printable) ? `'${printable}` : printable;
}

/** Sums of fractions get no digits that the log lacks. @param {string | number | null} value */
const cell = (value) =>
  typeof value === "number" ? String(Number(value.toFixed(9))) : `"${inert(value ?? "").replaceAll('"', '""')}"`;

/** @param {string} name @param {Lines} lines */
export function download(name, lines) {
  const text = lines.map((line) => `${line.map(cell).join(",")}\n`);
  save(`${name}.csv`, new Blob(text, { type: "text/csv" }));
}
