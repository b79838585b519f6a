// The choices of the report on use: what a team is, the period, and the price.

import { el, options } from "../core/dom.js";
import { field, go } from "../core/state.js";
import { givenPrices, labels, offeredPeriods, period, prices, team, typedPrice } from "./answers.js";
import { writing } from "./window.js";

export const showsCost = () => field("show") === "cost" && (givenPrices() !== null || typedPrice() !== null);

/** @param {string} label @param {string} name @param {string[][]} pairs @param {string} chosen */
const buttons = (label, name, pairs, chosen) =>
  el(
    "div",
    { role: "group", "aria-label": label, "data-key": name },
    label,
    el(
      "div",
      { class: "joined" },
      pairs.map(([value, text]) =>
        el(
          "button",
          { "aria-pressed": value === chosen, click: () => value === chosen || go({ [name]: value }) },
          text,
        ),
      ),
    ),
  );

/** @param {string} label @param {string} name @param {string[][]} pairs @param {string} chosen */
const menu = (label, name, pairs, chosen) =>
  el("label", { "data-key": name }, label, el("select", { change: writing(name) }, options(pairs, chosen)));

function priceFault() {
  if (!field("price")) return null;
  if (givenPrices()) return "The price in this address is not used, since the server has prices of its own.";
  return typedPrice() === null && `“${field("price")}” is not a price. Write a number, such as 2.50.`;
}

export function useControls() {
  const [kind, chosen] = [field("team").split(":")[0] || "namespace", team()];
  const keys = new Set([...(labels.answer?.items ?? []).map(({ label }) => `label:${label}`), chosen ?? ""]);
  const kinds = [
    ["namespace", "Namespace"],
    ["queue", "Queue"],
    ["label", "Label"],
  ];
  const measures = [
    ["", "GPU-hours"],
    ["cost", "Cost"],
  ];
  return [
    el(
      "div",
      { class: "controls" },
      buttons("A team is a", "team", kinds, kind),
      kind === "label" &&
        chosen &&
        menu(
          "Which label",
          "team",
          [...keys].map((key) => [key, key.slice("label:".length)]),
          chosen,
        ),
      menu(
        "A column is one",
        "period",
        offeredPeriods().map((name) => [name, name]),
        period(),
      ),
      prices.answer &&
        !givenPrices() &&
        el(
          "label",
          { "data-key": "price" },
          "Price of a GPU-hour",
          el("input", {
            value: field("price"),
            inputmode: "decimal",
            placeholder: "none",
            size: 10,
            change: writing("price"),
          }),
        ),
      (givenPrices() || typedPrice() !== null) && buttons("Chart", "show", measures, showsCost() ? "cost" : ""),
    ),
    priceFault() && el("p", { class: "banner", role: "alert", "data-key": "price" }, priceFault()),
  ];
}
