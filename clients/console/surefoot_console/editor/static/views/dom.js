// Building elements. Text always goes in as text.

import { Refusal } from "../server.js";

const NOTICE_LASTS = 6000;
const MOST_NAMES = 5;

export const byId = (id) => document.getElementById(id);

// `tag` may end in classes, as in `div.node.selected`. A function is an event's handler.
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  if (classes.length) element.className = classes.join(" ").trim();
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element[key] = reporting(value);
    else if (value !== undefined && value !== false)
      element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("class", `icon icon-${name}`);
  svg.setAttribute("aria-hidden", "true");
  use.setAttribute("href", `#icon-${name}`);
  svg.append(use);
  return svg;
}

const copied = (what, name) =>
  byId("icons")
    .content.querySelector(`[data-${what}="${CSS.escape(name)}"] > *`)
    ?.cloneNode(true);

export const kindIcon = (kind) => copied("kind", kind) ?? h("span.kind", {}, icon("unknown"));
export const settingIcon = (key) => copied("setting", key) ?? icon("editor-settings");
export const status = (code, words) =>
  h(`span.status.is-${code}`, {}, copied("status", code) ?? icon(code), h("span", {}, words));

export const tool = (name, label, onclick, more = {}) =>
  h(
    "button.tool",
    { type: "button", "aria-label": label, title: label, onclick, ...more },
    icon(name),
  );

export const addButton = (words, onclick, label) =>
  h("button.add", { type: "button", "aria-label": label, onclick }, icon("editor-plus"), words);

// Radio buttons side by side. Each option has `name`, `checked` and `onchange`.
export function segments(label, options) {
  const radio = ({ name, ...state }) =>
    h("label", {}, h("input", { type: "radio", name: label, ...state }), name);
  return h("div.segments", { role: "radiogroup", "aria-label": label }, options.map(radio));
}

export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// The server's words put names in backticks.
export const worded = (text = "") =>
  text.split("`").map((part, at) => (at % 2 ? h("code", {}, part) : part));

// Says which other steps a change reaches, if any.
export function sharedWith(ids, how) {
  const names = [...new Set(ids)].map((id) => `\`${id}\``);
  const more = names.splice(MOST_NAMES).length;
  const list = new Intl.ListFormat("en-GB").format(more ? [...names, `${more} more`] : names);
  return list && h("small.shared", {}, worded(`A change here reaches ${list} too, ${how}.`));
}

// `place` is a step or a line. Under its own field a problem needs none, and no advice on YAML.
export function problemLine({ code, message, hint }, place) {
  const isPlaced = typeof place === "string" && place;
  if (code === "expression_error" && !isPlaced && message.endsWith(" is empty")) {
    [message, hint] = ["this expression is empty"];
  } else if (code === "expression_error" && !isPlaced) {
    [message, hint] = [
      "this expression does not parse",
      `${capitalized(message.replace(/^`[^`]*`: /, ""))}.`,
    ];
  }
  return h(
    `p.finding.${code === "warning" ? "is-failed_continued" : "is-failed"}`,
    { title: code },
    icon(code === "warning" ? "warning" : "failed"),
    h(
      "span",
      {},
      worded(isPlaced ? `${place}: ${message}.` : `${capitalized(message)}.`),
      hint && h("small", {}, worded(hint)),
    ),
  );
}

// Shows a message above the canvas in place of the last with this topic. No content removes it.
export function notify(topic, content, { tone = "failed_continued", passing } = {}) {
  byId(`notice-${topic}`)?.remove();
  if (!content) return;
  const sign = icon(tone === "success" ? "success" : "warning");
  const notice = h(`div.notice.is-${tone}`, { id: `notice-${topic}` }, sign, h("div", {}, content));
  byId("notices").append(notice);
  if (passing) setTimeout(() => notice.remove(), NOTICE_LASTS);
}

// Makes a handler show the server's refusal, if it meets one.
export const reporting =
  (handler) =>
  (...parameters) => {
    handler(...parameters)?.catch?.((error) => {
      if (!(error instanceof Refusal)) throw error;
      notify("refusal", error.problems.map(problemLine), { tone: "failed", passing: true });
    });
  };
