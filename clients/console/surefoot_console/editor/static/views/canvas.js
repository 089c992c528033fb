// The flow as a drawing, in the console's own classes, with a + wherever a step can go.

import { centreCanvas, fitCanvas } from "../../canvas.js";
import { resultIn } from "../runs.js";
import { pointerOf, valueAt } from "../source/values.js";
import { byId, count, fill, h, icon, kindIcon, notify, settingIcon, status } from "./dom.js";
import { addStep, canMove, chooseStep, commandsFor, moveStep } from "./step_commands.js";
import { FLOW_PATHS, STEP_PATHS, labelOf } from "./wording.js";

const STOPS = ".node-button, .plus:enabled, button.terminal";

export class Canvas {
  #element = byId("canvas");
  // By pointer. A card is drawn again only when what it shows has changed.
  #cards = new Map();
  #pluses = new Map();
  #layout;

  constructor(editor, runs, panel) {
    Object.assign(this, { editor, runs, panel });
    for (const event of ["changed", "selected"])
      editor.on(event, (typing) => this.#update(!typing));
    for (const event of ["checked", "ran"]) editor.on(event, () => this.#paint());
    editor.on("moving", () => this.#offerPlaces(true));
    this.#element.onkeydown = (event) => this.#onKey(event);
    this.#element.onclick = ({ target }) =>
      target.matches(".canvas, .drawing") && editor.select(null);
    addEventListener("keydown", ({ key }) => key === "Escape" && editor.moving && this.#putDown());
    this.#update();
    new ResizeObserver(() => (fitCanvas(), centreCanvas())).observe(this.#element);
  }

  #update(reveal) {
    const { tree, source, selected } = this.editor;
    const hadFocus = this.#element.contains(document.activeElement);
    const blocks = [tree.main, ...tree.handlers, ...tree.steps.flatMap((step) => step.blocks)];
    const kinds = tree.steps.map((step) => step.kind);
    const layout = JSON.stringify([
      kinds,
      blocks.map((it) => [it.path, it.steps.length, this.#rejoins(it)]),
    ]);
    const isNew = layout !== this.#layout;
    this.#layout = layout;
    if (isNew) this.#draw();
    this.#paint();
    if (isNew) fitCanvas();
    this.#offerPlaces();
    this.#element.inert = Boolean(source.error);
    const card = this.#cards.get(selected?.pointer);
    if (reveal) card?.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (reveal && hadFocus)
      (card ?? this.#element).querySelector("button").focus({ preventScroll: true });
  }

  #draw() {
    const { main, handlers } = this.editor.tree;
    this.#cards.clear();
    this.#pluses.clear();
    const start = h(
      "button.terminal",
      { title: "The flow's inputs, triggers and settings", onclick: () => this.#open(null) },
      "Start",
    );
    const handler = (block) =>
      h(
        "div.frame.handler",
        {},
        h("span.terminal", {}, FLOW_PATHS[block.key] ?? labelOf(block.key)),
        this.#sequence(block, true),
      );
    const end = h("div.finish", {}, h("span.terminal", {}, "End"));
    fill(
      this.#element,
      h("div.drawing", {}, start, this.#sequence(main), end, handlers.map(handler)),
    );
  }

  #sequence(block) {
    const plus = (index) => !block.isSingle && this.#plus(block, index);
    const items = block.steps.map((step, index) => [
      plus(index),
      h("div.placed", {}, this.#shape(step)),
    ]);
    return h("div.sequence", {}, items, plus(block.steps.length));
  }

  #plus(block, index) {
    const path = [...block.path, index];
    const button = h(
      "button.plus",
      {},
      icon("editor-plus"),
      !block.steps.length && h("span", {}, "Add a step"),
    );
    const gap = h("div.gap", {}, button);
    const drop = () => moveStep(this.editor, this.editor.moving, path);
    button.onclick = async () => {
      if (this.editor.moving) drop();
      else if (addStep(this.editor, path, await chooseStep(this.editor, button)))
        this.panel.showNew();
    };
    gap.ondragover = (event) => {
      if (!this.editor.moving || button.disabled) return;
      event.preventDefault();
      gap.classList.add("over");
    };
    gap.ondragleave = () => gap.classList.remove("over");
    gap.ondrop = (event) => (event.preventDefault(), gap.ondragleave(), drop());
    this.#pluses.set(pointerOf(path), Object.assign(button, { path }));
    return gap;
  }

  #shape(step) {
    const card = h("div.node", { draggable: String(!step.block.isSingle) });
    card.ondragstart = (event) => {
      event.dataTransfer.setData("text/plain", step.id);
      this.editor.moving = this.editor.tree.at(step.path);
      this.#offerPlaces();
    };
    card.ondragend = () => this.#putDown();
    this.#cards.set(step.pointer, card);
    const inside = step.blocks.filter((block) => block.isBody);
    const beside = step.blocks.filter((block) => !block.isBody);
    const isFrame = inside.length === 1 && !inside[0].isBranch;
    const branches =
      inside.length && !isFrame && inside.map((block) => this.#branch(block.name, block));
    const detour = (block) =>
      this.#branch(
        STEP_PATHS[block.key] ?? block.key,
        block,
        this.#rejoins(block) ? "detour" : "detour.ends",
      );
    const fork = (blocks) =>
      blocks.length &&
      h("div.fork", {}, this.#branch("no error", null, "straight"), blocks.map(detour));
    return [
      isFrame ? h("div.frame", {}, card, this.#sequence(inside[0])) : card,
      branches && h("div.fork", {}, branches),
      [true, false].map((rejoins) =>
        fork(beside.filter((block) => this.#rejoins(block) === rejoins)),
      ),
    ];
  }

  #rejoins(block) {
    return block.isSingle || valueAt(block.owner?.data, [block.key, "then"]) === "continue";
  }

  #branch(label, block, classes = "") {
    const end = classes.endsWith("ends") ? h("span.label", {}, "Ends here") : h("span.wire.down");
    const parts = [h("span.wire"), h("span.label", {}, label), block && this.#sequence(block), end];
    return h(`div.branch.${classes}`, { role: "group", "aria-label": label }, parts);
  }

  #paint() {
    const { tree, check, selected } = this.editor;
    const faulty = new Map();
    for (const problem of check.problems.filter(({ code }) => code !== "warning")) {
      const ids = new Set([problem.step, tree.around(problem.pointer)?.id]);
      for (const id of ids) faulty.set(id, (faulty.get(id) ?? 0) + 1);
    }
    for (const step of tree.steps) {
      const outline = check.outlines.get(step.id);
      const settings = outline?.settings.filter(({ name }) => step.data[name] !== undefined) ?? [];
      const shown = {
        id: step.id,
        name: String(step.data.name || step.id || "A step"),
        summary: outline?.kind === step.kind && outline.summary.replaceAll("`", ""),
        marks: settings.map(({ name, summary }) => [name, summary]),
        problems: step.id ? faulty.get(step.id) : 1,
        result: resultIn(this.runs.shown, step.id),
      };
      const card = this.#cards.get(step.pointer);
      const content = JSON.stringify(shown);
      if (card.content !== content) this.#fillCard(Object.assign(card, { content }), step, shown);
      card.classList.toggle("selected", step === selected);
    }
    for (const block of [
      tree.main,
      ...tree.handlers,
      ...tree.steps.flatMap((step) => step.blocks),
    ]) {
      this.#namePluses(block);
    }
  }

  #fillCard(card, { kind, path }, { id, name, summary, marks, problems, result }) {
    const hadFocus = card.contains(document.activeElement);
    const button = h(
      "button.cover.node-button",
      { onclick: (event) => this.#open(path, event) },
      name,
    );
    const mark = ([key, words]) =>
      h(
        "span.mark",
        { role: "img", "aria-label": words },
        settingIcon(key),
        h("span.tip", {}, words),
      );
    const words = h("div.node-name", {}, button, h("p", {}, summary?.trim?.() || labelOf(kind)));
    const state = result && [
      status(
        result.status,
        result.iterations ? `${result.words}: ${result.iterations}` : result.words,
      ),
      h("span.took", {}, result.took),
      result.error && h("p.cause", {}, result.error),
    ];
    fill(
      card,
      h("div.node-top", {}, kindIcon(kind), words, h("div.marks", {}, marks.map(mark))),
      problems &&
        h(
          "span.badge.is-failed",
          { role: "img", "aria-label": count(problems, "problem") },
          String(problems),
        ),
      state && h("div.node-state", {}, state),
    );
    card.className = `node ${result ? `is-${result.status}` : ""}`;
    Object.assign(card.dataset, { step: id, pointer: pointerOf(path) });
    if (hadFocus) button.focus({ preventScroll: true });
  }

  #namePluses(block) {
    const where = block.owner
      ? `${block.name && block.name !== "steps" ? `${block.name} of ` : ""}${block.owner.id}`
      : "the flow";
    const list = block.isBody || block.key === "steps" ? where : `${block.key} of ${where}`;
    for (let index = 0; index <= block.steps.length && !block.isSingle; index++) {
      const place =
        index < block.steps.length ? `before ${block.steps[index].id}` : `at the end of ${list}`;
      const button = this.#pluses.get(pointerOf([...block.path, index]));
      if (button.place !== place)
        Object.assign(button, { place, ariaLabel: `Add a step ${place}` });
    }
  }

  // While a step is being moved, each + is a place to put it.
  #offerPlaces(takeFocus) {
    const { moving } = this.editor;
    if (!moving && !this.#element.classList.contains("moving")) return;
    this.#element.classList.toggle("moving", Boolean(moving));
    for (const button of this.#pluses.values()) {
      button.disabled = Boolean(moving) && !canMove(moving, button.path);
      button.ariaLabel = `${moving ? `Move ${moving.id}` : "Add a step"} ${button.place}`;
    }
    notify("moving", takeFocus && `Choose the + where ${moving.id} should go, or press Escape.`, {
      tone: "running",
    });
    if (takeFocus) this.#pluses.get(moving.pointer).focus();
  }

  #putDown() {
    this.editor.moving = null;
    this.#offerPlaces();
  }

  // From the keyboard, the focus goes on to the panel. Escape there brings it back.
  #open(path, event) {
    this.editor.select(path);
    if (!event?.detail) this.panel.focus();
  }

  #onKey(event) {
    if (event.ctrlKey || event.metaKey) return;
    const key = (event.altKey ? "Alt+" : "") + (event.key === "Backspace" ? "Delete" : event.key);
    const step = this.editor.tree.around(event.target.closest(".node")?.dataset.pointer);
    const command =
      step &&
      commandsFor(this.editor, step).find((it) => it.key.toLowerCase() === key.toLowerCase());
    const stops = [...this.#element.querySelectorAll(STOPS)];
    const at = stops.indexOf(event.target);
    const next = stops[{ ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: stops.length - 1 }[key]];
    if (next || command) event.preventDefault();
    next?.focus();
    if (command?.run) command.run();
  }
}
