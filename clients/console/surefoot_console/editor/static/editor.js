// What is being edited: the text, its script files, their history and the selected step. Views
// listen to its events: `changed` (with where the typing was, if any), `selected`, `moving`,
// `checked`, `ran` and `refused`.

import { changedPaths, filesNamed, isSameContent } from "./model/files.js";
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

  constructor(language, { text, files }, secrets) {
    Object.assign(this, { language, secrets });
    this.#take(new Source(text), files);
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
  apply(edit, { select = this.selection, files = this.files, typing } = {}) {
    let next;
    try {
      if (this.source.error) throw new EditError("Correct the YAML first.");
      next = withoutIdleAnchors(this.source, edit(this.source));
    } catch (error) {
      if (!(error instanceof EditError)) throw error;
      this.emit("refused", error);
      return false;
    }
    this.#change(next, files, select, typing);
    return true;
  }

  setText(text, typing) {
    this.#change(new Source(text, this.source), this.files, this.selection, typing);
  }

  setFile(path, bytes, typing) {
    this.#change(this.source, { ...this.files, [path]: bytes }, this.selection, typing);
  }

  setContent({ text, files }) {
    this.#change(new Source(text, this.source), files, this.selection);
  }

  undo() {
    this.#travel(this.past, this.future);
  }

  redo() {
    this.#travel(this.future, this.past);
  }

  #change(source, files, selection, typing) {
    const goesOn = typing && typing === this.#typed.in && Date.now() - this.#typed.at < PAUSE;
    const changed = changedPaths(this.files, files);
    if (source.text !== this.source.text || changed.length) {
      if (!goesOn) this.past.push(this.#present());
      const size = changed.reduce((sum, it) => sum + (files[it]?.length ?? 0), source.text.length);
      this.past.splice(0, this.past.length - Math.floor(HISTORY_CHARACTERS / size));
      this.future = [];
      this.#typed = { in: typing, at: Date.now() };
    }
    this.#show(source, files, selection, typing);
  }

  #present() {
    return { text: this.source.text, files: this.files, selection: this.selection };
  }

  #travel(from, to) {
    if (!from.length) return;
    const { text, files, selection } = from.pop();
    to.push(this.#present());
    this.#typed = {};
    this.#show(new Source(text, this.source), files, selection);
  }

  #show(source, files, selection, typing) {
    this.#take(source, files);
    this.selection = this.tree.at(selection) ? selection : null;
    this.moving = null;
    this.emit("changed", typing);
  }

  // While the text cannot be read, the views keep the last `data` that could. `files` keeps those
  // that no step names just now, so a step that is cut and pasted finds its own again.
  #take(source, files) {
    if (!this.tree || (!source.error && source !== this.source)) {
      this.data = source.data;
      this.tree = new Tree(this.language, source.data);
    }
    Object.assign(this, { source, files });
    const named = source.error ? files : filesNamed(this.tree, files);
    const content = { text: source.text, files: named };
    // What is saved, checked and published. It is another object only if it differs.
    if (!this.content || !isSameContent(content, this.content)) this.content = content;
  }
}
