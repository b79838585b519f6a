// The line that shares the height between the timeline and the tables.

import { byId } from "./dom.js";
import { clamp } from "./format.js";

const [main, divider] = ["main", "divider"].map(byId);

function resize(percent) {
  divider.ariaValueNow = clamp(percent, 6, 75).toFixed(1);
  main.style.setProperty("--lower", `${divider.ariaValueNow}%`);
}

divider.addEventListener("pointerdown", (event) => {
  event.preventDefault();
  divider.setPointerCapture(event.pointerId);
});
divider.addEventListener("pointermove", ({ pointerId, clientY }) => {
  const { bottom, height } = main.getBoundingClientRect();
  if (divider.hasPointerCapture(pointerId)) resize((100 * (bottom - clientY)) / height);
});
divider.addEventListener("keydown", ({ key }) => resize(Number(divider.ariaValueNow) + ({ ArrowUp: 5, ArrowDown: -5 }[key] ?? 0)));
