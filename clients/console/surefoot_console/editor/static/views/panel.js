// The panel beside the canvas: the selected step, or else the flow itself.

import { rename } from "../model/steps.js";
import { itemOf } from "../model/suggestions.js";
import { remove, set } from "../source/edits.js";
import { isObject, valueAt } from "../source/values.js";
import { byId, capitalized, fill, h, icon, kindIcon, problemLine, status, tool } from "./dom.js";
import { Form } from "./form.js";
import { Slot } from "./slot.js";
import { commandsFor } from "./step_commands.js";
import { showSummaries, switchFor } from "./switches.js";
import * as wording from "./wording.js";

const { labelOf } = wording;
const CONTROLS = "button, input, select, textarea, a[href], [data-control]";
const TABS = ["Parameters", "Run settings", "Last run"];

const section = (title, ...content) => h("section", { "aria-label": title }, title && h("h3", {}, title), content);

export class Panel {
  #element = byId("inspector");
  #tab = TABS[0];
  #memory = {};
  #form;
  #summaries;
  #unplaced;

  constructor(editor, runs, tryStep) {
    Object.assign(this, { editor, runs, tryStep });
    // Typing in the YAML view changes what the panel shows. Typing in the panel must not redraw it.
    editor.on("changed", (typing) => typing instanceof Slot || this.#draw());
    editor.on("selected", () => this.#draw());
    editor.on("checked", () => this.#annotate());
    editor.on("ran", () => this.#tab === TABS[2] && this.#draw());
    this.#element.onkeydown = (event) => {
      if (event.key !== "Escape" || event.defaultPrevented) return;
      document.querySelector(editor.selected ? ".node.selected button" : "#canvas button").focus();
    };
    this.#draw();
  }

  focus() {
    this.#element.querySelector("input.identity").focus();
    document.activeElement.select?.();
  }

  // Opens the field that a problem is about.
  reveal({ pointer }) {
    const step = this.editor.tree.around(pointer);
    const key = step && pointer.slice(step.pointer.length).split("/")[1];
    this.editor.select(step?.path ?? null);
    this.#tab = step && this.#runSettings(step).includes(key) ? TABS[1] : TABS[0];
    this.#memory.focus = pointer;
    this.#draw();
  }

  #draw() {
    const { selected: step, source } = this.editor;
    const isSame = this.#memory.pointer === (step?.pointer ?? "");
    if (!isSame) this.#memory = { pointer: step?.pointer ?? "", modes: new Map(), added: new Set() };
    if (step && !isSame && !this.#runSettings(step).length && this.#tab === TABS[1]) this.#tab = TABS[0];
    const controls = () => [...this.#element.querySelectorAll(CONTROLS)];
    const focused = controls().indexOf(document.activeElement);
    const scrolled = isSame ? this.#element.querySelector(".panel-body")?.scrollTop : 0;
    for (const field of this.#element.querySelectorAll(".code-field")) queueMicrotask(() => field.view.destroy());

    this.#form = new Form(this.editor, this.runs, step, this.#memory, () => this.#draw());
    this.#summaries = [];
    this.#unplaced = h("div.findings");
    const [head, body] = step ? this.#step(step) : this.#flow();
    fill(this.#element, head, h("div.panel-body", {}, this.#unplaced, body));
    this.#element.inert = Boolean(source.error);
    this.#annotate();
    this.#element.lastChild.scrollTop = scrolled;

    const wanted = [...this.#element.querySelectorAll("[data-pointer]")].find((it) => it.dataset.pointer === this.#memory.focus);
    const target = wanted?.querySelector(":scope > .field-head input") ?? wanted?.querySelector(`.control :is(${CONTROLS}):not(.mode)`);
    this.#memory.focus = undefined;
    (target ?? controls()[Math.min(focused, controls().length - 1)])?.focus();
    if (target?.matches("input")) target.select();
  }

  #annotate() {
    const { check, tree, selected: step } = this.editor;
    const isOwn = (problem) => tree.around(problem.pointer) === step || (step && problem.step === step.id);
    fill(this.#unplaced, this.#form.showProblems(check.problems.filter(isOwn)).map(problemLine));
    showSummaries(this.#summaries, (step ? check.outlines.get(step.id)?.settings : check.settings) ?? []);
  }

  #flow() {
    const { properties, required } = this.editor.language.flow;
    const order = Object.keys(properties);
    const slot = (key) => Slot.at(this.editor, []).child(key, { order });
    const name = slot("name");
    const input = h("input.identity", { value: String(name.value ?? ""), "aria-label": "The flow's name", spellcheck: "false" });
    input.oninput = () => name.write(input.value, name);
    const head = h("header", {}, h("span.kind", {}, icon("flow")), h("div", {}, input, h("p.aside", {}, "The flow's own settings")));
    const setting = (key) => {
      const options = { binds: ["output", "labels", "concurrency"].includes(key), label: wording.FLOW_PATHS[key] };
      return switchFor(this.#form, slot(key), properties[key], this.#summaries, options);
    };
    const keys = order.filter((key) => !required.includes(key) && key !== "$schema");
    return [head, h("section.switches", {}, keys.map(setting))];
  }

  // Those that are written are listed even if they are not allowed, so that they can be turned off.
  #settings(step) {
    const { language, tree } = this.editor;
    const isSetting = (key) => !language.kinds.has(key) && key !== "id" && key !== "name";
    const isOffered = (key) => tree.settingsOf(step).includes(key) || step.data[key] !== undefined;
    return Object.keys(language.step.properties).filter((key) => isSetting(key) && isOffered(key));
  }

  #runSettings(step) {
    return this.#settings(step).filter((key) => !wording.DATA_SETTINGS.includes(key));
  }

  #slot(step, key, isOptional) {
    const order = Object.keys(this.editor.language.step.properties);
    return Slot.at(this.editor, step.path).child(key, { order, isOptional });
  }

  #step(step) {
    const close = tool("close", "Close", () => this.editor.select(null));
    const [id, refusal] = this.#idField(step);
    const title = h("header", {}, kindIcon(step.kind), h("div", {}, id, h("p.aside", {}, labelOf(step.kind))), close);
    // The step may have been typed in since the panel was drawn.
    const run = (at) => () => commandsFor(this.editor, this.editor.selected)[at].run();
    const commands = commandsFor(this.editor, step).map((it, at) =>
      tool(it.icon, it.label, run(at), { disabled: !it.run, title: `${it.label} (${it.key.replace("Arrow", "")})` }),
    );
    const tryIt = h("button.small", { onclick: () => this.tryStep(this.editor.selected) }, icon("play"), "Try this step");
    const tab = (name) => {
      const onclick = () => ((this.#tab = name), this.#draw());
      return h("button", { role: "tab", "aria-selected": String(name === this.#tab), onclick }, name);
    };
    const tools = h("div.panel-tools", {}, commands, !step.block.isSingle && tryIt);
    const body = [this.#parameters, this.#switches, this.#lastRun][TABS.indexOf(this.#tab)].call(this, step);
    const tabs = h("div.panel-tabs", { role: "tablist" }, TABS.map(tab));
    return [[title, refusal, tools, tabs], h("div", { role: "tabpanel", "aria-label": this.#tab }, body)];
  }

  // Each keystroke renames from the text as it was, so a name passed on the way captures nothing.
  #idField(step) {
    const { editor } = this;
    const slot = this.#slot(step, "id");
    const input = h("input.identity", { value: step.id, "aria-label": "Step id", spellcheck: "false" });
    const refusal = h("div.findings");
    let before;
    input.onfocus = () => (before = editor.source);
    input.oninput = () => {
      const id = input.value.trim();
      const isTaken = editor.tree.steps.some((other) => other.id === id && other.pointer !== step.pointer);
      const fault = isTaken ? "another step has this id" : !/^[\p{ID_Start}_$][\p{ID_Continue}$]*$/u.test(id) && "an id has letters, digits and `_`, with no digit first";
      fill(refusal, fault && problemLine({ message: fault }));
      editor.apply(() => (fault ? before : rename(editor.language, before, step.path, id)), { typing: slot });
    };
    input.onblur = () => {
      input.value = String(slot.value ?? "");
      fill(refusal);
    };
    return [input, refusal];
  }

  #parameters(step) {
    const { language } = this.editor;
    const form = this.#form;
    const field = (key, options = {}) => {
      const schema = language.step.properties[key];
      const slot = this.#slot(step, key, key !== step.kind);
      return form.field(slot, schema, { label: labelOf(key), help: schema.description, binds: true, ...options });
    };
    const { kind } = step;
    const config = step.data[kind];
    const show = wording.SHOWN[kind]?.(isObject(config) ? config : {});
    const isPlain = kind && language.shapes(language.step.properties[kind]).length === 1;
    const body = kind === "loop" ? this.#loop(step) : kind && field(kind, { show, ...(isPlain && isObject(config) && { title: null, isQuiet: true }) });
    const data = this.#settings(step).filter((key) => wording.DATA_SETTINGS.includes(key));
    return [
      section(undefined, body),
      data.map((key) => section(undefined, field(key, key === "with" ? { sees: ["with"] } : {}))),
      section(undefined, field("name", { label: "Display name", binds: false })),
    ];
  }

  #loop(step) {
    const [shape] = this.editor.language.shapes(this.editor.language.step.properties.loop);
    const slot = this.#slot(step, "loop");
    const mode = valueAt(slot.value, ["mode"]) ?? "sequential";
    const keysOf = (name) => (Object.hasOwn(wording.LOOP_MODES, name) ? wording.LOOP_MODES[name] : []);
    // What only another mode takes goes with it. Every mode may stop early.
    const change = (name) => (source) => {
      const stale = keysOf(mode).filter((key) => key !== "stop_when" && !keysOf(name).includes(key));
      source = stale.reduce((source, key) => remove(source, [...slot.path, key]), source);
      const path = [...slot.path, "mode"];
      return name === "sequential" ? remove(source, path) : set(source, path, name, Object.keys(shape.properties));
    };
    const radio = (name) => {
      const onchange = () => this.editor.apply(change(name));
      return h("label", {}, h("input", { type: "radio", name: "mode", checked: name === mode, onchange }), capitalized(name));
    };
    const isForeign = (key) => key !== "stop_when" && !keysOf(mode).includes(key) && valueAt(slot.value, [key]) === undefined;
    const hide = ["mode", ...Object.values(wording.LOOP_MODES).flat().filter(isForeign)];
    const columns = h("div.columns");
    const members = this.#form.members(slot, shape, { show: keysOf(mode), hide, binds: true, prefers: { items: "From node" } });
    members.querySelector(`[data-pointer$="/items"]`)?.append(columns);
    itemOf(this.editor, this.runs, step).then((item) => {
      const keys = Object.keys(isObject(item) ? item : {});
      fill(columns, keys.length && [h("small", {}, "Each item has"), keys.map((key) => h("code.chip", {}, key))]);
    });
    return [h("div.segments", { role: "radiogroup", "aria-label": "Mode" }, shape.properties.mode.enum.map(radio)), members];
  }

  #switches(step) {
    const { properties } = this.editor.language.step;
    const keys = this.#runSettings(step);
    if (!keys.length) {
      const wrap = () => commandsFor(this.editor, step).find(({ key }) => key === "W").run();
      return section(undefined, h("p.muted", {}, "This kind of step has no run settings. A scope around it has."), h("button", { onclick: wrap }, icon("scope"), "Wrap it in a scope"));
    }
    const setting = (key) => switchFor(this.#form, this.#slot(step, key), properties[key], this.#summaries);
    const group = (title, members) => members.length && h("section.switches", { "aria-label": title }, h("h3", {}, title), members.map(setting));
    const control = wording.FLOW_CONTROL.filter((key) => keys.includes(key));
    const policies = [...new Set([...wording.FIRST_POLICIES, ...keys])].filter((key) => keys.includes(key) && !control.includes(key));
    return [group("Flow control", control), group("Execution policy", policies)];
  }

  #lastRun(step) {
    const result = this.runs.lastResult(step.id);
    if (!result) return h("p.empty", {}, h("strong", {}, "It has not run yet."), "Press Try, and its output appears here.");
    const output = h("pre.json", { tabindex: 0 });
    const box = section("Output", output);
    box.hidden = true;
    this.runs.output(result).then((found) => {
      box.hidden = !found;
      if (found) output.append(spreadOut(found.json) + (found.is_cut ? "…" : ""));
    }, () => {});
    const link = `/runs/${result.run_id}?${new URLSearchParams({ step: result.path })}`;
    const state = h("div.spread", {}, status(result.status, result.words), h("a", { href: link, target: "_blank" }, "Attempts and log"));
    return [section(undefined, state, result.error && h("p.message", {}, result.error)), box];
  }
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
