// What the what-if changes: edits of the queues' settings, which reach the address only when the user asks.

import { banner, el } from "../core/dom.js";
import { number, plural, sum } from "../core/format.js";
import { field, go, onChange } from "../core/state.js";
import { show } from "./answers.js";

const NO_PREEMPTION = "*:preemption=off";
const AMOUNT = /^[+-]?\d{1,9}(\.\d{1,3})?$/;

/** As `whatif --set` takes them. */
export const askedEdits = () => field("set").split(",").filter(Boolean);

/** What has been typed since, by a quota's key. @type {Map<string, string>} */
const typed = new Map();
/** Whether each of the other edits has been ticked since. @type {Map<string, boolean>} */
const ticked = new Map();
let [basis, isTried] = ["", false];

function forget() {
  typed.clear();
  ticked.clear();
  isTried = false;
}

onChange(() => {
  const now = `${field("cluster")} ${field("set")}`;
  if (now !== basis) forget();
  basis = now;
});

/** One quota in the form. `after` is null if its text is no amount. @param {[string, number]} quota */
function entry([key, before]) {
  const edit = askedEdits().find((each) => each.startsWith(`${key}=`));
  const text = typed.get(key) ?? edit?.slice(key.length + 1) ?? String(before);
  const value = text.trim() || String(before);
  const amount = Number(value) + (/^[+-]/.test(value) ? before : 0);
  const after = AMOUNT.test(value) && amount >= 0 ? amount : null;
  // A quota that was edited within the window differs from its last value, so a link's edit counts even if it is that.
  const isChanged = after !== before || (edit !== undefined && !typed.has(key));
  return { key, name: key.replace(/:gpus$/, "").replaceAll(":", " · "), text, value, before, after, edit, isChanged };
}

const signed = (/** @type {number} */ change) => `${change < 0 ? "−" : "+"}${number(Math.abs(change))}`;

/** @param {ReturnType<typeof entry>} quota */
const quotaField = ({ key, name, text, before, after }) =>
  el(
    "label",
    { "data-key": key, class: after === before ? null : "changed" },
    el("bdi", { title: name }, name),
    el("input", {
      value: text,
      placeholder: before,
      inputmode: "decimal",
      autocomplete: "off",
      "aria-label": `GPUs of ${name}`,
      "aria-invalid": isTried && after === null,
      input: (event) => {
        typed.set(key, event.target.value);
        show();
      },
    }),
    el("small", {}, after !== before && [`was ${number(before)}`, after !== null && `, ${signed(after - before)}`]),
  );

/** A toggle is a button, whose state a drawing can set. @param {string} edit @param {boolean} isOn */
const toggle = (edit, isOn) =>
  el(
    "button",
    {
      type: "button",
      role: "checkbox",
      "aria-checked": isOn,
      "data-key": edit,
      click: () => {
        ticked.set(edit, !isOn);
        show();
      },
    },
    el("i", { "aria-hidden": true }, isOn && "✓"),
    el("bdi", {}, edit === NO_PREEMPTION ? "Turn preemption off" : edit),
  );

/** @param {ReturnType<typeof entry>[]} entries */
function balance(entries) {
  if (!entries.length || entries.some(({ after }) => after === null)) return null;
  const [before, after] = [sum(entries.map((each) => each.before)), sum(entries.map((each) => each.after ?? 0))];
  const isMoved = entries.some((each) => each.after !== each.before);
  const change = Math.abs(after - before) > 1e-6 ? ` (${signed(after - before)})` : isMoved ? ", as before" : "";
  return `${plural(after, "GPU")} in all${change}`;
}

/**
 * @param {Record<string, number>} quotas By the left side of the edit that sets each.
 * @param {import("../core/source.js").Source<unknown>} run
 */
export function whatIfForm(quotas, run) {
  const entries = Object.entries(quotas).map(entry);
  // A link can hold any edit that the command takes.
  const others = [...new Set([NO_PREEMPTION, ...askedEdits()])].filter(
    (each) => !entries.some(({ edit }) => edit === each),
  );
  const isOn = (/** @type {string} */ edit) => ticked.get(edit) ?? askedEdits().includes(edit);
  const edits = [
    ...entries.flatMap(({ key, value, isChanged }) => (isChanged ? `${key}=${value}` : [])),
    ...others.filter(isOn),
  ];
  const isAsked = String(edits.toSorted()) === String(askedEdits().toSorted());
  const isBusy = isAsked && edits.length > 0 && !run.answer && !run.refusal;
  // An edit such as `*:gpus=4` changes quotas behind the fields, whose sum would then be false.
  const isSummed = others.filter(isOn).every((each) => /:(preemption|strategy)=/.test(each));
  const wrong = entries.find(({ after }) => after === null);
  const fault = wrong
    ? `“${wrong.value}” is no quota for ${wrong.name}. Write its GPUs, such as 32, or a change such as +8 that leaves it 0 or more.`
    : !edits.length && "Change a quota or turn preemption off first.";

  function submit(/** @type {Event} */ event) {
    event.preventDefault();
    isTried = Boolean(fault);
    if (fault || isBusy) show();
    else if (isAsked) run.afresh();
    else go({ set: edits.join(",") });
  }

  function reset() {
    forget();
    go({ set: "" });
    show();
  }

  return el(
    "form",
    { submit },
    entries.length > 0 &&
      el(
        "fieldset",
        {},
        el("legend", {}, "GPU quota of each queue", el("span", {}, isSummed && balance(entries))),
        el("div", { class: "quotas" }, entries.map(quotaField)),
      ),
    el(
      "div",
      { class: "asking" },
      others.map((edit) => toggle(edit, isOn(edit))),
      el(
        "button",
        { id: "whatif-ask", class: isAsked && run.answer ? null : "primary", "aria-disabled": isBusy },
        isAsked && run.answer ? "Predict again" : "Predict",
      ),
      (edits.length > 0 || !isAsked) && el("button", { id: "whatif-reset", type: "button", click: reset }, "Reset"),
      !isAsked &&
        run.answer !== null &&
        el("span", { class: "muted" }, "The answer below is for your earlier changes."),
    ),
    isTried && fault && banner(fault),
  );
}
