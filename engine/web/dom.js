// Building the page. Strings only ever become text nodes, so nothing from a cluster can be markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** An element. A function among the attributes is a listener; null and false children are left out. */
export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...present(children));
  return node;
}

/** Replaces the content in one step, and keeps the keyboard's place if the same link is there again. */
export function fill(node, ...children) {
  const place = node.contains(document.activeElement) && document.activeElement.dataset.place;
  node.replaceChildren(...present(children));
  if (place) node.querySelector(`[data-place="${CSS.escape(place)}"]`)?.focus({ preventScroll: true });
}

/** Screen readers repeat a live region whenever it is written, so equal text is left alone. */
export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function banner(node, text) {
  say(node, text);
  node.hidden = !text;
}

export const uncertain = (notes) => notes.map((note) => el("p", { class: "banner" }, `Incomplete: ${note}`));

export const failure = (error, retry) =>
  el("p", { class: "banner", role: "alert" }, error.message, " ", el("button", { click: retry }, "Try again"));

export function table(headings, rows) {
  const cells = headings.map((name) => (name instanceof Node ? name : el("th", {}, name)));
  return el("table", {}, el("thead", {}, el("tr", {}, cells)), el("tbody", {}, rows));
}

/** Options from [value, label] pairs. Unchanged ones stay, or a refresh would close the open list. */
export function options(select, pairs, chosen) {
  const listed = [...select.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(listed) !== JSON.stringify(pairs)) {
    fill(select, pairs.map(([value, label]) => el("option", { value }, label)));
  }
  if (select.value !== chosen) select.value = chosen;
}
