// Light or dark: as the system says, until the user chooses the other.

import { byId } from "./dom.js";

const CHOICE = "schedlog-theme";
const dark = matchMedia("(prefers-color-scheme: dark)");
const system = () => (dark.matches ? "dark" : "light");

function apply() {
  const theme = localStorage.getItem(CHOICE) ?? system();
  document.documentElement.dataset.theme = theme;
  byId("theme").ariaPressed = String(theme === "dark");
  dispatchEvent(new Event("themechange"));
}

byId("theme").addEventListener("click", () => {
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  if (other === system()) localStorage.removeItem(CHOICE);
  else localStorage.setItem(CHOICE, other);
  apply();
});
dark.addEventListener("change", apply);
apply();
