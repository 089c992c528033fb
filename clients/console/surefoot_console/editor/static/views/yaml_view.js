// The flow's text beside the canvas. Typing in it redraws the canvas, and its cursor selects a step.

import { difference } from "../source/syntax.js";
import { Compartment, Decoration, EditorView, lineNumbers } from "../vendor/codemirror.js";
import { codeField, mirrored } from "./code.js";
import { byId, fill, h, problemLine } from "./dom.js";

export class YamlView {
  #editor;
  #view;
  #marks = new Compartment();
  #findings = h("div.findings");

  constructor(editor) {
    this.#editor = editor;
    editor.on("changed", (typing) => this.#later(typing !== this));
    editor.on("selected", () => this.#later(!this.#view?.hasFocus));
    editor.on("checked", () => this.#later(false));
  }

  get isOpen() {
    return !byId("yaml").hidden;
  }

  show(isOpen, line) {
    byId("yaml").hidden = !isOpen;
    byId("show-yaml").ariaPressed = isOpen;
    if (!isOpen) return;
    this.#view ??= this.#build();
    this.#update(true);
    if (!line) return;
    const { doc } = this.#view.state;
    this.#view.dispatch({
      selection: { anchor: doc.line(Math.min(line, doc.lines)).from },
      scrollIntoView: true,
    });
    this.#view.focus();
  }

  #build() {
    const editor = this.#editor;
    const follow = EditorView.updateListener.of(({ transactions, state }) => {
      if (!transactions.some((it) => it.isUserEvent("select")) || editor.source.error) return;
      const line = state.doc.lineAt(state.selection.main.head).number;
      const lineAt = lineFinder(editor.source.text);
      const step = editor.tree.steps.findLast((it) => {
        const [first, last] = this.#linesOf(it, lineAt);
        return first <= line && line <= last;
      });
      if (step !== editor.selected) editor.select(step?.path ?? null);
    });
    const field = codeField({
      language: "yaml",
      label: "The flow as YAML",
      text: editor.source.text,
      extensions: [lineNumbers(), this.#marks.of([]), follow],
      oninput: (text) => editor.setText(text.replaceAll("\n", editor.source.newline), this),
    });
    fill(byId("yaml"), field, this.#findings);
    return field.view;
  }

  #linesOf(step, lineAt) {
    const { source } = this.#editor;
    const node = step && source.written(step.path);
    return node ? [lineAt(node.range[0]), lineAt(source.end(node))] : [1, 0];
  }

  // CodeMirror takes no change while it is telling of one.
  #later(reveal) {
    if (this.isOpen) queueMicrotask(() => this.#update(reveal));
  }

  #update(reveal) {
    const { source, check, selected } = this.#editor;
    const view = this.#view;
    // Only what differs is replaced, so that the cursor and the scrolling stay.
    const changes = difference(view.state.doc.toString(), source.text.replace(/\r\n?/g, "\n"));
    if (changes) view.dispatch({ changes, annotations: mirrored.of(true) });

    const { doc } = view.state;
    const mark = (line, name) =>
      Decoration.line({ class: name }).range(doc.line(Math.min(line, doc.lines)).from);
    const [first, last] = this.#linesOf(selected, lineFinder(source.text));
    const problems = check.problems.filter(({ line }) => line);
    const marks = [
      ...Array.from({ length: last - first + 1 }, (_, at) => mark(first + at, "selected-line")),
      ...problems.map(({ line }) => mark(line, "problem-line")),
    ];
    const effects = [
      this.#marks.reconfigure(EditorView.decorations.of(Decoration.set(marks, true))),
    ];
    const shown = changes?.from ?? (last ? doc.line(first).from : undefined);
    if (reveal && shown !== undefined)
      effects.push(EditorView.scrollIntoView(shown, { yMargin: 160 }));
    view.dispatch({ effects });
    const placed = (it) => problemLine(it, `Line ${it.line}`);
    // The server's words are the better ones, if it finds fault too.
    const own =
      source.error && !problems.length && problemLine({ message: source.error.replace(/\.$/, "") });
    fill(this.#findings, own, problems.slice(0, 20).map(placed));
  }
}

// Gives a function from an offset to the number of its line.
function lineFinder(text) {
  const breaks = [...text.matchAll(/\n/g)].map(({ index }) => index);
  return (offset) => {
    let [low, high] = [0, breaks.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      [low, high] = breaks[middle] < offset ? [middle + 1, high] : [low, middle];
    }
    return low + 1;
  };
}
