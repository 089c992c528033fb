// What the buttons and keys do to steps.

import { destination, duplicate, freeName, move, wrapInScope } from "../model/steps.js";
import { insert, remove } from "../source/edits.js";
import { startsWith } from "../source/values.js";
import { choose } from "./dialogs.js";
import { kindIcon, notify } from "./dom.js";
import { ACTIONS, STARTS, labelOf } from "./wording.js";

// Asks for a kind, and gives a new step of it. `fits` says which kinds to offer.
export async function chooseStep(editor, anchor, fits = () => true) {
  const { language, tree } = editor;
  const option = ({ name: kind }) => {
    const detail = language.step.properties[kind].description;
    return { kind, name: labelOf(kind), detail, icon: kindIcon(kind) };
  };
  const options = [...language.kinds.values()].filter(fits).map(option);
  const { kind } = await choose(anchor, "Add a step", [
    { title: "Actions", options: options.filter((it) => ACTIONS.includes(it.kind)) },
    { title: "Control", options: options.filter((it) => !ACTIONS.includes(it.kind)) },
  ]);
  const [shape] = language.shapes(language.step.properties[kind]);
  const id = freeName(
    kind,
    tree.steps.map((step) => step.id),
  );
  return { id, [kind]: STARTS[kind] ?? (shape.type === "object" ? {} : language.initial(shape)) };
}

export const addStep = (editor, path, step) =>
  editor.apply((source) => insert(source, path, step), { select: path });

export const canMove = (step, to) => !(startsWith(to, step.path) && to.length > step.path.length);

export function moveStep(editor, step, to) {
  const { aliases } = editor.source;
  editor.apply((source) => move(source, step.path, to), { select: destination(step.path, to) });
  if (editor.source.aliases.length === aliases.length) return;
  const words =
    "An alias cannot stand above its anchor, so its value was copied. Undo restores it.";
  notify("edit", words, { passing: true });
}

// Each has an icon, words, a key on the canvas, and `run`, which is missing if it cannot be done.
export function commandsFor(editor, step) {
  const { language } = editor;
  const { path, block } = step;
  if (block.isSingle) return [];
  const index = path.at(-1);
  const at = (place) => path.with(-1, place);
  const neighbour =
    block.steps.length > 1 ? at(Math.min(index, block.steps.length - 2)) : step.parent?.path;
  const edit = (change, select) => () => editor.apply(change, { select });
  const pickUp = () => {
    editor.moving = step;
    editor.emit("moving");
  };
  return [
    [
      "editor-up",
      "Move up",
      "Alt+ArrowUp",
      index > 0 && (() => moveStep(editor, step, at(index - 1))),
    ],
    [
      "editor-down",
      "Move down",
      "Alt+ArrowDown",
      index + 1 < block.steps.length && (() => moveStep(editor, step, at(index + 2))),
    ],
    ["editor-move", "Move elsewhere", "M", pickUp],
    [
      "editor-copy",
      "Duplicate",
      "D",
      edit((source) => duplicate(language, source, path), at(index + 1)),
    ],
    ["scope", "Wrap in a scope", "W", edit((source) => wrapInScope(language, source, path), path)],
    ["editor-trash", "Delete", "Delete", edit((source) => remove(source, path), neighbour ?? null)],
  ].map(([icon, label, key, run]) => ({ icon, label, key, run }));
}
