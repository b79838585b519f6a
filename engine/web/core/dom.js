// Building the page. Strings only ever become text nodes, so nothing from a cluster can be markup.

/** @typedef {Node | string | number | false | null | undefined | Child[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | Record<string, string> | ((event: any) => unknown)>} Attributes */

const SVG = "http://www.w3.org/2000/svg";
/** @type {WeakMap<Node, Record<string, (event: Event) => unknown>>} */
const listenersOf = new WeakMap();

/** The attributes of an input for names and times, which no keyboard should correct. */
export const VERBATIM = { autocomplete: "off", autocapitalize: "none", spellcheck: "false" };

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @this {Node} @param {Event} event */
function relay(event) {
  listenersOf.get(this)?.[event.type]?.(event);
}

/** @param {Node} node @param {Record<string, (event: Event) => unknown>} listeners */
function listen(node, listeners) {
  listenersOf.set(node, listeners);
  for (const name of Object.keys(listeners)) node.addEventListener(name, relay);
}

/** @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  return child || child === 0 ? [new Text(String(child))] : [];
}

/** @template {HTMLElement | SVGElement} E @param {E} node @param {Attributes} attributes @param {Child[]} children */
function built(node, attributes, children) {
  /** @type {Record<string, (event: Event) => unknown>} */
  const listeners = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null || value === undefined) continue;
    if (typeof value === "function") listeners[name] = value;
    else if (typeof value === "object")
      for (const [property, text] of Object.entries(value)) node.style.setProperty(property, text);
    else if (typeof value !== "boolean" || name.startsWith("aria-")) node.setAttribute(name, String(value));
    else node.toggleAttribute(name, value);
  }
  listen(node, listeners);
  node.append(...nodes(children));
  return node;
}

/**
 * An element. Among the attributes a function is a listener, and `style` is an object. Null and false children are left out.
 * @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Child[]} children
 */
export const el = (tag, attributes = {}, ...children) => built(document.createElement(tag), attributes, children);

/** @template {keyof SVGElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes = {}, ...children) =>
  built(document.createElementNS(SVG, tag), attributes, children);

/** @param {Node} node */
const identity = (node) =>
  `${node.nodeName} ${node instanceof Element ? (node.getAttribute("data-key") ?? node.id) : ""}`;

/** @param {HTMLElement | SVGElement} old @param {HTMLElement | SVGElement} fresh */
function copyAttributes(old, fresh) {
  const isUsers = (/** @type {string} */ name) => name === "open" && old instanceof HTMLDetailsElement;
  for (const name of old.getAttributeNames())
    if (!fresh.hasAttribute(name) && !isUsers(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (isUsers(name) || old.getAttribute(name) === value) continue;
    if (name === "style")
      old.style.cssText = value; // The security policy refuses the attribute.
    else old.setAttribute(name, value);
  }
}

/** @param {Node} old @param {Node} fresh */
function morph(old, fresh) {
  if (old === fresh) return;
  if (!(old instanceof HTMLElement || old instanceof SVGElement)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  const { value } = /** @type {HTMLInputElement} */ (fresh);
  // What someone is typing stays, unless the value that it stands for has changed.
  const isTyped =
    old instanceof HTMLInputElement && old.defaultValue === /** @type {HTMLInputElement} */ (fresh).defaultValue;
  copyAttributes(old, /** @type {HTMLElement} */ (fresh));
  listen(old, listenersOf.get(fresh) ?? {});
  fill(old, [...fresh.childNodes]);
  if ((old instanceof HTMLInputElement || old instanceof HTMLSelectElement) && !isTyped && old.value !== value)
    old.value = value;
}

/**
 * Makes a node's content like these children, and touches only what differs. So the focus, a selection, an open list and
 * a click that has begun all outlast a refresh. Children are matched by their tag and their `data-key` or id, in order.
 * @param {Node} parent @param {Child[]} children
 */
export function fill(parent, ...children) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), identity);
  const wanted = nodes(children).map((fresh) => {
    const old = fresh.parentNode === parent ? fresh : spare.get(identity(fresh))?.pop();
    if (old) morph(old, fresh);
    return old ?? fresh;
  });
  const kept = new Set(wanted);
  for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
  /** @type {Node | null} */
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** One gap can bring a note for each kind, so many are folded behind the first. @param {string[]} notes */
export function uncertain(notes) {
  const banners = notes.map((note) => el("p", { class: "banner" }, `Incomplete: ${note}`));
  if (notes.length <= 2) return banners;
  return [banners[0], el("details", {}, el("summary", {}, `${notes.length - 1} more notes`), banners.slice(1))];
}

/** Hands a file to the browser. @param {string} name @param {Blob} content */
export function save(name, content) {
  const href = URL.createObjectURL(content);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** @param {Child[]} headings @param {Child} rows */
export function table(headings, rows) {
  const cells = headings.map((name) => (name instanceof HTMLTableCellElement ? name : el("th", {}, name)));
  return el("table", {}, el("thead", {}, el("tr", {}, cells)), el("tbody", {}, rows));
}

/** Options from [value, label] pairs. A chosen value that is not among them is added, so that it shows. @param {string[][]} pairs @param {string} chosen */
export function options(pairs, chosen) {
  const all = pairs.some(([value]) => value === chosen) ? pairs : [...pairs, [chosen, chosen]];
  return all.map(([value, label]) => el("option", { value, selected: value === chosen, "data-key": value }, label));
}

/** A problem, which screen readers say at once. Nothing without one. @param {string | false | null} problem */
export const banner = (problem) => (problem ? el("p", { class: "banner", role: "alert" }, problem) : "");
