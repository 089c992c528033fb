// The controls that hold one value. `field` has the `form`, `slot`, `shape`, `label` and `sees`.

import { wholeExpression, wrapped } from "../model/expressions.js";
import { isCollection, numberOf } from "../source/values.js";
import { codeField } from "./code.js";
import { choose } from "./dialogs.js";
import { fill, h, icon, problemLine, tool } from "./dom.js";
import { PROSE, defaultOf } from "./wording.js";

// An emptied field keeps its key until it is left, so that its place and its comment stay.
function leaving(slot, element) {
  let wasTyped = false;
  element.addEventListener("input", () => (wasTyped = true));
  element.addEventListener("focusout", () => {
    if (wasTyped && slot.isOptional && slot.value === "")
      queueMicrotask(() => element.isConnected && slot.write(undefined, slot));
  });
  return element;
}

export function textControl({ form, slot, shape, label, sees, binds }) {
  const isNumeric = shape.type === "number" || shape.takesNumber;
  const placeholder = shape.examples ? `Such as ${shape.examples.join(", ")}` : undefined;
  const attributes = {
    rows: 1,
    "aria-label": label,
    placeholder,
    spellcheck: String(PROSE.includes(slot.key)),
  };
  const input = h(
    `textarea.${PROSE.includes(slot.key) ? "prose" : ""}`,
    attributes,
    String(slot.value ?? ""),
  );
  const refusal = h("div.findings", { "aria-live": "polite" });
  input.oninput = () => {
    const number = isNumeric ? numberOf(input.value.trim()) : undefined;
    // Where any value will do, the server would take a mistyped number for text.
    const isRefused = shape.isFree && isNumeric && number === undefined;
    const hint = `Write one such as 1500 or -2.5. The flow still has ${slot.value}.`;
    fill(refusal, isRefused && problemLine({ message: "this is not a number", hint }));
    input.ariaInvalid = Boolean(isRefused);
    if (!isRefused) slot.write(number ?? input.value, slot);
  };
  input.onkeydown = (event) => {
    const takesLines = PROSE.includes(slot.key) || event.shiftKey || input.value.includes("\n");
    if (event.key === "Enter" && !takesLines) event.preventDefault();
  };
  const insertValue = async ({ currentTarget }) => {
    const path = await pick(form, currentTarget, sees);
    input.setRangeText(wrapped(path), input.selectionStart, input.selectionEnd, "end");
    input.focus();
    input.oninput();
  };
  input.selectionStart = input.value.length;
  const inserts = binds && shape.takesExpression && !shape.examples;
  return h(
    "div.text-control",
    {},
    leaving(slot, input),
    inserts && tool("variable", `Insert a value into ${label}`, insertValue),
    refusal,
  );
}

export function codeControl({ form, slot, shape, label, sees }) {
  const { language } = shape;
  const isCondition = language === "javascript";
  const field = codeField({
    language,
    label,
    text: String(slot.value ?? ""),
    placeholder: isCondition ? "A JavaScript condition" : "",
    paths: isCondition && (() => form.paths(sees)),
    oninput: (text) => slot.write(text, slot),
  });
  return leaving(slot, field);
}

export function expressionControl({ form, slot, label, sees }) {
  // A comment at the end would take in the closing braces.
  const written = (text) =>
    /\/\/[^\n]*$/.test(text) && text.includes(" //") ? `\${{ ${text}\n}}` : wrapped(text);
  const field = codeField({
    language: "javascript",
    label,
    text: wholeExpression(slot.value) ?? "",
    placeholder: "A JavaScript expression",
    paths: () => form.paths(sees),
    oninput: (text) => slot.write(text.trim() ? written(text) : "", slot),
  });
  return leaving(slot, field);
}

export function nodeControl({ form, slot, label, sees }) {
  const path = wholeExpression(slot.value);
  const onclick = async ({ currentTarget }) =>
    slot.write(wrapped(await pick(form, currentTarget, sees)));
  const words = path ? h("code", {}, path) : h("span.muted", {}, "Choose a value");
  return h(
    "button.reference",
    { type: "button", "aria-label": `${label}: ${path ?? "choose a value"}`, onclick },
    words,
    icon("down"),
  );
}

export function choiceControl({ slot, shape, label, help }) {
  const values = shape.enum ?? [true, false];
  const offered = [...new Set([...(slot.isOptional ? [undefined] : []), ...values, slot.value])];
  const words = (value) =>
    value === undefined ? (slot.isOptional ? defaultOf(help) : "Choose") : String(value);
  const options = offered.map((value) =>
    h("option", { selected: value === slot.value }, words(value)),
  );
  return h(
    "select",
    { "aria-label": label, onchange: ({ target }) => slot.write(offered[target.selectedIndex]) },
    options,
  );
}

async function pick(form, anchor, sees) {
  const detail = (sample) => {
    if (isCollection(sample)) return Array.isArray(sample) ? "a list" : "an object";
    return sample === undefined ? undefined : String(sample);
  };
  const group = ({ title, values }) => ({
    title,
    options: values.map(({ path, sample }) => ({ name: path, detail: detail(sample) })),
  });
  const groups = form.suggestions(sees).then((found) => found.map(group));
  return (await choose(anchor, "Find a value", groups)).name;
}
