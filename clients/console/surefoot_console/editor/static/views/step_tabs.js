// What the panel's tabs show of a step.

import { itemOf } from "../model/suggestions.js";
import { remove, set } from "../source/edits.js";
import { isObject, valueAt } from "../source/values.js";
import { capitalized, fill, h, icon, segments, status } from "./dom.js";
import { scriptFields } from "./script_fields.js";
import { Slot } from "./slot.js";
import { commandsFor } from "./step_commands.js";
import { switchFor } from "./switches.js";
import * as wording from "./wording.js";

const { labelOf } = wording;

const section = (title, ...content) =>
  h("section", { "aria-label": title }, title && h("h3", {}, title), content);

// Those that are written are listed even if they are not allowed, so that they can be turned off.
function settingsOf(form, step) {
  const { language, tree } = form.editor;
  const isSetting = (key) => !language.kinds.has(key) && key !== "id" && key !== "name";
  const isOffered = (key) => tree.settingsOf(step).includes(key) || step.data[key] !== undefined;
  return Object.keys(language.step.properties).filter((key) => isSetting(key) && isOffered(key));
}

export function runSettingsOf(form, step) {
  return settingsOf(form, step).filter((key) => !wording.DATA_SETTINGS.includes(key));
}

export function slotOf(form, step, key, isOptional) {
  const order = Object.keys(form.editor.language.step.properties);
  return Slot.at(form.editor, step.path).child(key, { order, isOptional });
}

export function parameters(form, step) {
  const { language } = form.editor;
  const field = (key, options = {}) => {
    const schema = language.step.properties[key];
    const slot = slotOf(form, step, key, key !== step.kind);
    return form.field(slot, schema, {
      label: labelOf(key),
      help: schema.description,
      binds: true,
      ...options,
    });
  };
  const { kind } = step;
  const config = step.data[kind];
  const show = wording.SHOWN[kind]?.(isObject(config) ? config : {});
  const isPlain = kind && language.shapes(language.step.properties[kind]).length === 1;
  const own = { loop: loopFields, script: scriptFields }[kind];
  const body = own
    ? own(form, step, slotOf(form, step, kind))
    : kind &&
      field(kind, { show, ...(isPlain && isObject(config) && { title: null, isQuiet: true }) });
  const data = settingsOf(form, step).filter((key) => wording.DATA_SETTINGS.includes(key));
  return [
    section(undefined, body),
    data.map((key) => section(undefined, field(key, key === "with" ? { sees: ["with"] } : {}))),
    section(undefined, field("name", { label: "Display name", binds: false })),
  ];
}

function loopFields(form, step, slot) {
  const [shape] = form.editor.language.shapes(form.editor.language.step.properties.loop);
  const mode = valueAt(slot.value, ["mode"]) ?? "sequential";
  const keysOf = (name) =>
    Object.hasOwn(wording.LOOP_MODES, name) ? wording.LOOP_MODES[name] : [];
  // What only another mode takes goes with it, and comes back with it. Every mode may stop early.
  const change = (name) => (source) => {
    const { former } = form.memory;
    const only = (one, other) =>
      keysOf(one)
        .filter((key) => key !== "stop_when" && !keysOf(other).includes(key))
        .map((key) => slot.child(key));
    for (const { pointer, path, value } of only(mode, name)) {
      former.set(pointer, value);
      source = remove(source, path);
    }
    for (const { pointer, path, value } of only(name, mode)) {
      if (value === undefined && former.get(pointer) !== undefined)
        source = set(source, path, former.get(pointer), Object.keys(shape.properties));
    }
    const path = [...slot.path, "mode"];
    return name === "sequential"
      ? remove(source, path)
      : set(source, path, name, Object.keys(shape.properties));
  };
  const isForeign = (key) =>
    key !== "stop_when" && !keysOf(mode).includes(key) && valueAt(slot.value, [key]) === undefined;
  const hide = ["mode", ...Object.values(wording.LOOP_MODES).flat().filter(isForeign)];
  const columns = h("div.columns");
  const members = form.members(slot, shape, {
    show: keysOf(mode),
    hide,
    binds: true,
    prefers: { items: "From node" },
  });
  members.querySelector(`[data-pointer$="/items"]`)?.append(columns);
  itemOf(form.editor, form.runs, step).then((item) => {
    const keys = Object.keys(isObject(item) ? item : {});
    fill(
      columns,
      keys.length && [h("small", {}, "Each item has"), keys.map((key) => h("code.chip", {}, key))],
    );
  });
  const modes = shape.properties.mode.enum.map((name) => ({
    name: capitalized(name),
    checked: name === mode,
    onchange: () => form.editor.apply(change(name)),
  }));
  return [segments("Mode", modes), members];
}

export function runSettings(form, step, summaries) {
  const { properties } = form.editor.language.step;
  const keys = runSettingsOf(form, step);
  if (!keys.length) {
    const wrap = () =>
      commandsFor(form.editor, step)
        .find(({ key }) => key === "W")
        .run();
    return section(
      undefined,
      h("p.muted", {}, "This kind of step has no run settings. A scope around it has."),
      h("button", { onclick: wrap }, icon("scope"), "Wrap it in a scope"),
    );
  }
  const setting = (key) => switchFor(form, slotOf(form, step, key), properties[key], summaries);
  const group = (title, members) =>
    members.length &&
    h("section.switches", { "aria-label": title }, h("h3", {}, title), members.map(setting));
  const control = wording.FLOW_CONTROL.filter((key) => keys.includes(key));
  const policies = [...new Set([...wording.FIRST_POLICIES, ...keys])].filter(
    (key) => keys.includes(key) && !control.includes(key),
  );
  return [group("Flow control", control), group("Execution policy", policies)];
}

export function lastRun(form, step) {
  const result = form.runs.lastResult(step.id);
  if (!result)
    return h(
      "p.empty",
      {},
      h("strong", {}, "It has not run yet."),
      "Press Try, and its output appears here.",
    );
  const output = h("pre.json", { tabindex: 0 });
  const box = section("Output", output);
  box.hidden = true;
  form.runs.output(result).then(
    (found) => {
      box.hidden = !found;
      if (found) output.append(spreadOut(found.json) + (found.is_cut ? "…" : ""));
    },
    () => {},
  );
  const link = `/runs/${result.run_id}?${new URLSearchParams({ step: result.path })}`;
  const state = h(
    "div.spread",
    {},
    status(result.status, result.words),
    h("a", { href: link, target: "_blank" }, "Attempts and log"),
  );
  const iteration = result.iteration && h("p.aside", {}, result.iteration);
  return [
    section(undefined, state, iteration, result.error && h("p.message", {}, result.error)),
    box,
  ];
}

// Indents JSON text without parsing it, so that its numbers keep their digits.
function spreadOut(json) {
  let depth = 0;
  const line = () => `\n${"  ".repeat(depth)}`;
  return json.replace(/"(?:[^"\\]|\\.)*"?|\[\]|\{\}|[[\]{},:]/g, (token) => {
    if (token.length > 1 || token === '"') return token;
    if ("[{".includes(token)) return (depth++, token + line());
    if ("]}".includes(token)) return (depth--, line() + token);
    return token === "," ? token + line() : ": ";
  });
}
