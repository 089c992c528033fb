// The panel beside the canvas: the selected step, or else the flow itself.

import { rename } from "../model/steps.js";
import { byId, fill, h, icon, kindIcon, problemLine, tool } from "./dom.js";
import { Form } from "./form.js";
import { Slot } from "./slot.js";
import { commandsFor } from "./step_commands.js";
import { lastRun, parameters, runSettings, runSettingsOf, slotOf } from "./step_tabs.js";
import { showSummaries, switchFor } from "./switches.js";
import * as wording from "./wording.js";

const { labelOf } = wording;
const CONTROLS = "button, input, select, textarea, a[href], [data-control]";
const TABS = ["Parameters", "Run settings", "Last run"];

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
    editor.on("changed", (typing) =>
      typing instanceof Slot ? (this.#memory.of = this.#subject()) : this.#draw(),
    );
    editor.on("selected", () => this.#draw());
    editor.on("checked", () => this.#annotate());
    editor.on("ran", () => this.#tab === TABS[2] && this.#draw());
    this.#element.onkeydown = (event) => {
      if (event.key !== "Escape" || event.defaultPrevented) return;
      document.querySelector(editor.selected ? ".node.selected button" : "#canvas button").focus();
    };
    this.#draw();
  }

  // A new step needs its parameters first.
  showNew() {
    this.#tab = TABS[0];
    this.#draw();
    this.focus();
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
    this.#tab = step && runSettingsOf(this.#form, step).includes(key) ? TABS[1] : TABS[0];
    this.#memory.focus = pointer;
    this.#draw();
  }

  #subject() {
    const { selected: step } = this.editor;
    return step ? `${step.pointer} ${step.id}` : "";
  }

  #draw() {
    const { selected: step, source } = this.editor;
    const isSame = this.#memory.of === this.#subject();
    if (!isSame)
      this.#memory = { of: this.#subject(), modes: new Map(), former: new Map(), added: new Set() };
    const controls = () => [...this.#element.querySelectorAll(CONTROLS)];
    const focused = controls().indexOf(document.activeElement);
    const scrolled = isSame ? this.#element.querySelector(".panel-body")?.scrollTop : 0;
    for (const field of this.#element.querySelectorAll(".code-field"))
      queueMicrotask(() => field.view.destroy());

    this.#form = new Form(this.editor, this.runs, step, this.#memory, () => this.#draw());
    if (step && !isSame && !runSettingsOf(this.#form, step).length && this.#tab === TABS[1])
      this.#tab = TABS[0];
    this.#summaries = [];
    this.#unplaced = h("div.findings");
    const [head, body] = step ? this.#step(step) : this.#flow();
    fill(this.#element, head, h("div.panel-body", {}, this.#unplaced, body));
    this.#element.inert = Boolean(source.error);
    this.#annotate();
    this.#element.lastChild.scrollTop = scrolled;

    const wanted = [...this.#element.querySelectorAll("[data-pointer]")].find(
      (it) => it.dataset.pointer === this.#memory.focus,
    );
    const target =
      wanted?.querySelector(":scope > .field-head input") ??
      wanted?.querySelector(`.control :is(${CONTROLS}):not(.mode)`);
    this.#memory.focus = undefined;
    (target ?? controls()[Math.min(focused, controls().length - 1)])?.focus();
    if (target?.matches("input")) target.select();
  }

  #annotate() {
    const { check, tree, selected: step } = this.editor;
    const isOwn = (problem) =>
      tree.around(problem.pointer) === step || (step && problem.step === step.id);
    fill(this.#unplaced, this.#form.showProblems(check.problems.filter(isOwn)).map(problemLine));
    showSummaries(
      this.#summaries,
      (step ? check.outlines.get(step.id)?.settings : check.settings) ?? [],
    );
  }

  #flow() {
    const { properties, required } = this.editor.language.flow;
    const order = Object.keys(properties);
    const slot = (key) => Slot.at(this.editor, []).child(key, { order });
    const name = slot("name");
    const input = h("input.identity", {
      value: String(name.value ?? ""),
      "aria-label": "The flow's name",
      spellcheck: "false",
    });
    input.oninput = () => name.write(input.value, name);
    const head = h(
      "header",
      {},
      h("span.kind", {}, icon("flow")),
      h("div", {}, input, h("p.aside", {}, "The flow's own settings")),
    );
    const setting = (key) => {
      const options = {
        binds: ["output", "labels", "concurrency"].includes(key),
        label: wording.FLOW_PATHS[key],
      };
      return switchFor(this.#form, slot(key), properties[key], this.#summaries, options);
    };
    const keys = order.filter((key) => !required.includes(key) && key !== "$schema");
    return [head, h("section.switches", {}, keys.map(setting))];
  }

  #step(step) {
    const close = tool("close", "Close", () => this.editor.select(null));
    const [id, refusal] = this.#idField(step);
    const title = h(
      "header",
      {},
      kindIcon(step.kind),
      h("div", {}, id, h("p.aside", {}, labelOf(step.kind))),
      close,
    );
    // The step may have been typed in since the panel was drawn.
    const run = (at) => () => commandsFor(this.editor, this.editor.selected)[at].run();
    const commands = commandsFor(this.editor, step).map((it, at) =>
      tool(it.icon, it.label, run(at), {
        disabled: !it.run,
        title: `${it.label} (${it.key.replace("Arrow", "")})`,
      }),
    );
    const tryIt = h(
      "button.small",
      { onclick: () => this.tryStep(this.editor.selected) },
      icon("play"),
      "Try this step",
    );
    const tab = (name) => {
      const onclick = () => ((this.#tab = name), this.#draw());
      return h(
        "button",
        { role: "tab", "aria-selected": String(name === this.#tab), onclick },
        name,
      );
    };
    const tools = h("div.panel-tools", {}, commands, !step.block.isSingle && tryIt);
    const body = [parameters, runSettings, lastRun][TABS.indexOf(this.#tab)](
      this.#form,
      step,
      this.#summaries,
    );
    const tabs = h("div.panel-tabs", { role: "tablist" }, TABS.map(tab));
    return [
      [title, refusal, tools, tabs],
      h("div", { role: "tabpanel", "aria-label": this.#tab }, body),
    ];
  }

  // Each keystroke renames from the text as it was, so a name passed on the way captures nothing.
  #idField(step) {
    const { editor } = this;
    const slot = slotOf(this.#form, step, "id");
    const input = h("input.identity", {
      value: step.id,
      "aria-label": "Step id",
      spellcheck: "false",
    });
    const refusal = h("div.findings");
    let before;
    input.onfocus = () => (before = editor.source);
    input.oninput = () => {
      const id = input.value.trim();
      const isTaken = editor.tree.steps.some(
        (other) => other.id === id && other.pointer !== step.pointer,
      );
      const fault = isTaken
        ? "another step has this id"
        : !/^[\p{ID_Start}_$][\p{ID_Continue}$]*$/u.test(id) &&
          "an id has letters, digits and `_`, with no digit first";
      fill(refusal, fault && problemLine({ message: fault }));
      editor.apply(() => (fault ? before : rename(editor.language, before, step.path, id)), {
        typing: slot,
      });
    };
    input.onblur = () => {
      input.value = String(slot.value ?? "");
      fill(refusal);
    };
    return [input, refusal];
  }
}
