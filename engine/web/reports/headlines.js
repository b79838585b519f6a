// The few figures that sum up the window.

import { el } from "../core/dom.js";
import { fixed, sum } from "../core/format.js";
import { duration } from "../core/time.js";
import { byModel, byQueue, byTeam, givenPrices, typedPrice } from "./answers.js";
import { strandedIn } from "./capacity.js";
import { hours, share } from "./figures.js";

/** @template T @param {string} name @param {import("../core/source.js").Source<T>} from @param {(answer: T) => string[]} read Its figure, and a remark. */
function headline(name, { answer, refusal }, read) {
  const [figure, remark] = answer ? read(answer) : [refusal ? "–" : "…", ""];
  return el("div", { "data-key": name }, el("dt", {}, name), el("dd", {}, el("b", {}, figure), el("span", {}, remark)));
}

/** @param {number} part @param {number} whole @param {string} what */
const ofAll = (part, whole, what) => (whole ? `${share(part, whole)} of ${what}` : "");

export const headlines = () =>
  el(
    "dl",
    { class: "headlines" },
    headline("GPU-hours allocated", byModel, ({ total: { seconds, gpu_seconds } }) => [
      hours(seconds.allocated),
      ofAll(seconds.allocated, gpu_seconds, hours(gpu_seconds)),
    ]),
    (givenPrices() || typedPrice() !== null) &&
      headline("Cost", byTeam, ({ total, currency }) => [
        `${fixed(total.cost ?? 0)} ${currency ?? ""}`.trim(),
        givenPrices() ? "at the operator's prices" : `at ${typedPrice()} a GPU-hour`,
      ]),
    headline("GPU-hours stranded", byModel, ({ total }) => [
      hours(strandedIn(total)),
      ofAll(strandedIn(total), total.gpu_seconds, hours(total.gpu_seconds)),
    ]),
    headline("GPU-hours lost", byQueue, ({ total }) => {
      const lost = sum(Object.values(total.lost_gpu_seconds));
      return [hours(lost), ofAll(lost, total.gpu_seconds, "those allocated")];
    }),
    headline("Median wait", byQueue, ({ total: { waits } }) =>
      waits.p50 === null ? ["–", "no job waited"] : [duration(waits.p50), `9 in 10 within ${duration(waits.p90 ?? 0)}`],
    ),
  );
