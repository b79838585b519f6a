// The page's one state, which is its address. Every field is text, exactly as it stands there.

/** @typedef {Readonly<Record<string, string>>} Fields */
/** @typedef {"jobs" | "job" | "timeline" | "reports"} Screen */

const SCREENS = ["jobs", "timeline", "reports"];
const OF_THE_TIMELINE = ["at", "from", "to", "select", "tab", "resource"];
const WRITE_EVERY = 350; // Browsers refuse history writes that come much faster.
const GESTURE_PAUSE = 700;

let fields = parse(location.hash);
/** @type {(() => void)[]} */
const listeners = [];
let pendingWrite = 0;
let gesture = { name: "", at: 0 };

/** @param {string} fragment @returns {Fields} */
function parse(fragment) {
  // A zone's plus sign is often typed bare, and would be read as a space.
  return Object.fromEntries(
    new URLSearchParams(fragment.slice(1).replace(/(:\d\d(?:\.\d+)?)\+(?=\d\d(?::|%3A)?\d\d)/g, "$1%2B")),
  );
}

/** A field of the address, or "". @param {string} name */
export const field = (name) => (Object.hasOwn(fields, name) ? fields[name] : "");

/** @returns {Screen} */
export function screen() {
  if (SCREENS.includes(field("page"))) return /** @type {Screen} */ (field("page"));
  if (field("select").startsWith("job/")) return "job";
  return OF_THE_TIMELINE.some(field) ? "timeline" : "jobs";
}

/** @param {Fields} all */
function fragment(all) {
  const given = Object.entries(all).filter(([, value]) => value);
  return `#${new URLSearchParams(given)}`.replace(/%2F|%3A|%2C/g, decodeURIComponent);
}

/** The address of this screen after a change. An empty value removes a field. @param {Fields} change */
export const address = (change = {}) => fragment({ ...fields, ...change });

/** The address of another screen, which takes along only the cluster. @param {Fields} wanted */
export const addressOf = (wanted) => fragment({ cluster: field("cluster"), ...wanted });

/** Runs the listener after every change of the address. @param {() => void} listener */
export function onChange(listener) {
  listeners.push(listener);
}

/** @param {Fields} next */
function become(next) {
  fields = next;
  for (const listener of listeners) listener();
}

function write() {
  clearTimeout(pendingWrite);
  pendingWrite = 0;
  if (address() !== fragment(parse(location.hash))) history.replaceState(null, "", address());
}

/** Changes the state in place of the present history entry. @param {Fields} change */
export function amend(change) {
  if (address(change) === address()) return;
  pendingWrite ||= setTimeout(write, WRITE_EVERY);
  become({ ...fields, ...change });
}

/** Goes to an address, as a step that Back undoes. @param {string} target */
export function visit(target) {
  write();
  gesture.name = "";
  if (target === address()) return;
  history.pushState(null, "", target);
  become(parse(target));
}

/**
 * Changes the state as a step that Back undoes. Changes of one `name` that follow each other closely, as those of a
 * drag or of typing do, make one step.
 * @param {Fields} change @param {string} [name]
 */
export function go(change, name = "") {
  if (name && name === gesture.name && performance.now() - gesture.at < GESTURE_PAUSE) amend(change);
  else visit(address(change));
  gesture = { name, at: performance.now() };
}

addEventListener("popstate", () => {
  clearTimeout(pendingWrite);
  pendingWrite = 0;
  gesture.name = "";
  become(parse(location.hash));
});
// Whoever turns to the address bar, or follows a link, must find the address up to date.
addEventListener("blur", write);
addEventListener("pointerdown", write, true);
