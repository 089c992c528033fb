// What is being edited: the text, its history and the selected step. Views listen to its events:
// `changed` (with where the typing was, if any), `selected`, `checked`, `ran` and `refused`.

import { Tree } from "./model/tree.js";
import { EditError, withoutIdleAnchors } from "./source/edits.js";
import { Source } from "./source/source.js";

const HISTORY_CHARACTERS = 50 * 2 ** 20;
// Typing in one place is undone at once, up to a pause of this many milliseconds.
const PAUSE = 1500;

export class Editor {
  // The path of the selected step. With none, the panel shows the flow's own settings.
  selection = null;
  // A step that is waiting to be put somewhere else.
  moving = null;
  // The server's last findings: `problems` (warnings too), `outlines` by id, and `settings`.
  check = { problems: [], outlines: new Map(), settings: [] };
  past = [];
  future = [];
  #events = new EventTarget();
  #typed = {};

  constructor(language, text, secrets) {
    Object.assign(this, { language, secrets });
    this.#take(new Source(text));
  }

  get selected() {
    return this.tree.at(this.selection);
  }

  on(event, listener) {
    this.#events.addEventListener(event, ({ detail }) => listener(detail));
  }

  emit(event, detail) {
    this.#events.dispatchEvent(new CustomEvent(event, { detail }));
  }

  select(path) {
    this.selection = path;
    this.emit("selected");
  }

  // `typing` is the field that the change was typed in, which must then be left as it is.
  apply(edit, { select = this.selection, typing } = {}) {
    let next;
    try {
      if (this.source.error) throw new EditError("Correct the YAML first.");
      next = withoutIdleAnchors(this.source, edit(this.source));
    } catch (error) {
      if (!(error instanceof EditError)) throw error;
      this.emit("refused", error);
      return false;
    }
    this.#change(next, select, typing);
    return true;
  }

  setText(text, typing) {
    this.#change(new Source(text), this.selection, typing);
  }

  undo() {
    this.#travel(this.past, this.future);
  }

  redo() {
    this.#travel(this.future, this.past);
  }

  #change(source, selection, typing) {
    const goesOn = typing && typing === this.#typed.in && Date.now() - this.#typed.at < PAUSE;
    if (source.text !== this.source.text) {
      if (!goesOn) this.past.push({ text: this.source.text, selection: this.selection });
      this.past.splice(0, this.past.length - Math.floor(HISTORY_CHARACTERS / source.text.length));
      this.future = [];
      this.#typed = { in: typing, at: Date.now() };
    }
    this.#show(source, selection, typing);
  }

  #travel(from, to) {
    if (!from.length) return;
    const { text, selection } = from.pop();
    to.push({ text: this.source.text, selection: this.selection });
    this.#typed = {};
    this.#show(new Source(text), selection);
  }

  #show(source, selection, typing) {
    this.#take(source);
    this.selection = this.tree.at(selection) ? selection : null;
    this.moving = null;
    this.emit("changed", typing);
  }

  // While the text cannot be read, the views keep the last `data` that could.
  #take(source) {
    this.source = source;
    if (source.error && this.tree) return;
    this.data = source.data;
    this.tree = new Tree(this.language, source.data);
  }
}
