// The canvas: it keeps the drawing in step with the flow, and answers the mouse and the keys on it.

import { centreCanvas, fitCanvas } from "../../canvas.js";
import { paintCards } from "./cards.js";
import { byId, notify, reporting } from "./dom.js";
import { Drawing } from "./drawing.js";
import { addStep, canMove, chooseStep, commandsFor, moveStep } from "./step_commands.js";

const STOPS = ".node-button, .plus:enabled, button.terminal";

export class Canvas {
  #element = byId("canvas");
  #drawing = new Drawing();
  #tree;

  constructor(editor, runs, panel) {
    Object.assign(this, { editor, runs, panel });
    for (const event of ["changed", "selected"])
      editor.on(event, (typing) => this.#update(!typing));
    for (const event of ["checked", "ran"]) editor.on(event, () => this.#paint());
    editor.on("moving", () => this.#offerPlaces(true));
    const gapAt = ({ target }) => target.closest?.(".gap:has(> :enabled)");
    Object.assign(this.#element, {
      onkeydown: (event) => this.#onKey(event),
      onclick: reporting((event) => this.#onClick(event)),
      ondragstart: (event) => this.#pickUp(event),
      ondragend: () => this.#putDown(),
      ondragover(event) {
        if (!editor.moving || !gapAt(event)) return;
        event.preventDefault();
        gapAt(event).classList.add("over");
      },
      ondragleave: (event) => gapAt(event)?.classList.remove("over"),
      ondrop(event) {
        event.preventDefault();
        this.ondragleave(event);
        moveStep(editor, editor.moving, gapAt(event).firstChild.path);
      },
    });
    addEventListener("keydown", ({ key }) => key === "Escape" && editor.moving && this.#putDown());
    this.#element.append(this.#drawing.element);
    this.#update();
    new ResizeObserver(() => (fitCanvas(), centreCanvas())).observe(this.#element);
  }

  #update(reveal) {
    const { tree, source, selected } = this.editor;
    const hadFocus = this.#element.contains(document.activeElement);
    const isNew = tree !== this.#tree;
    if (isNew) this.#drawing.update((this.#tree = tree));
    this.#paint();
    this.#offerPlaces();
    this.#element.inert = Boolean(source.error);
    if (isNew) fitCanvas();
    const card = this.#drawing.cards.get(selected?.pointer);
    if (reveal) card?.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (reveal && hadFocus)
      (card ?? this.#element).querySelector("button").focus({ preventScroll: true });
  }

  #paint() {
    paintCards(this.#drawing.cards.values(), this.editor, this.runs.shown);
  }

  // While a step is being moved, each + is a place to put it.
  #offerPlaces(takeFocus) {
    const { moving } = this.editor;
    this.#element.classList.toggle("moving", Boolean(moving));
    for (const button of this.#drawing.pluses.values()) {
      const label = `${moving ? `Move ${moving.id}` : "Add a step"} ${button.place}`;
      if (button.ariaLabel === label) continue;
      button.ariaLabel = label;
      button.disabled = Boolean(moving) && !canMove(moving, button.path);
    }
    notify("moving", takeFocus && `Choose the + where ${moving.id} should go, or press Escape.`, {
      tone: "running",
    });
    if (takeFocus) this.#drawing.pluses.get(moving.pointer).focus();
  }

  #pickUp({ target, dataTransfer }) {
    if (!target.step) return;
    dataTransfer.setData("text/plain", target.step.id);
    this.editor.moving = target.step;
    this.#offerPlaces();
  }

  #putDown() {
    this.editor.moving = null;
    this.#offerPlaces();
  }

  async #onClick({ target, detail }) {
    const { editor, panel } = this;
    const [plus, card] = [target.closest(".plus"), target.closest(".node")];
    if (plus && editor.moving) moveStep(editor, editor.moving, plus.path);
    else if (plus) {
      const step = await chooseStep(editor, plus);
      if (addStep(editor, plus.path, step)) panel.showNew();
    } else if (card || target.matches("button.terminal, .canvas, .drawing")) {
      editor.select(card?.step.path ?? null);
      // From the keyboard, the focus goes on to the panel. Escape there brings it back.
      if (!detail) panel.focus();
    }
  }

  #onKey(event) {
    if (event.ctrlKey || event.metaKey) return;
    const key = (event.altKey ? "Alt+" : "") + (event.key === "Backspace" ? "Delete" : event.key);
    const step = event.target.closest(".node")?.step;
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
