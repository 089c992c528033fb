// The steps of a flow as a tree. The schema says where a step or a flow holds further steps.

import { isObject, pointerOf, valueAt } from "../source/values.js";

// A block is a list of steps: its `path`, its `steps`, and the `key` of the step or the flow that
// holds it. One that `isSingle` is a lone step, such as an `ask`.
export class Tree {
  // In written order.
  steps = [];
  #byPointer = new Map();

  constructor(language, data) {
    this.language = language;
    const found = Object.entries(language.flow.properties).flatMap(([key, schema]) =>
      this.#blocks(data[key], schema, [key], { key }, key === "steps"),
    );
    this.main = found.find((block) => block.key === "steps");
    this.handlers = found.filter((block) => block !== this.main);
  }

  at(path) {
    return path && this.#byPointer.get(pointerOf(path));
  }

  // The innermost step around a JSON Pointer.
  around(pointer) {
    for (; pointer; pointer = pointer.slice(0, pointer.lastIndexOf("/"))) {
      if (this.#byPointer.has(pointer)) return this.#byPointer.get(pointer);
    }
    return undefined;
  }

  // With `evenMissing`, a list that is not written yet is there to be added to.
  #blocks(value, schema, path, place, evenMissing) {
    const { language } = this;
    if (!language.holdsSteps(schema)) return [];
    const shape = language.shapeOf(schema, value) ?? (evenMissing && language.shapes(schema)[0]);
    if (shape?.type === "steps" || shape?.type === "step") {
      const block = { ...place, path, isSingle: shape.type === "step" };
      block.steps = block.isSingle
        ? [this.#step(value, path, block)]
        : (Array.isArray(value) ? value : []).map((it, at) => this.#step(it, [...path, at], block));
      return [block];
    }
    if (!["object", "map"].includes(shape?.type)) return [];
    const keys = Object.keys(shape.properties ?? (isObject(value) ? value : {}));
    return keys.flatMap((key) => {
      const inner = language.inner(shape, key);
      const named = { ...place, name: key, isBranch: shape.type === "map" };
      const member = valueAt(value, [key]);
      return this.#blocks(member, inner, [...path, key], named, evenMissing);
    });
  }

  #step(written, path, block) {
    const data = isObject(written) ? written : {};
    const kind = this.language.kindOf(data);
    const id = typeof data.id === "string" ? data.id : "";
    const step = { id, kind, data, path, block, parent: block.owner, pointer: pointerOf(path) };
    this.steps.push(step);
    this.#byPointer.set(step.pointer, step);
    const { properties } = this.language.step;
    step.blocks = Object.keys(data)
      .filter((key) => Object.hasOwn(properties, key))
      .flatMap((key) => {
        const place = { key, owner: step, isBody: key === kind };
        return this.#blocks(data[key], properties[key], [...path, key], place, key === kind);
      });
    return step;
  }

  // The settings that a step may have where it stands.
  settingsOf(step) {
    const kind = this.language.kinds.get(step.kind);
    if (!kind) return [];
    if (step.block.isSingle) return kind.ask_settings;
    // A step's own error path has no rules of its own, though the flow's has.
    const keys = lineage(step).map(
      ({ block }) => !(block.owner && block.key === "on_error") && block.key,
    );
    const section = keys.map((key) => kind.sections.find((it) => it.key === key)).find(Boolean);
    return (section ?? kind).settings;
  }
}

// The step, its parent, and so on outward.
export const lineage = (step) => (step ? [step, ...lineage(step.parent)] : []);

// The loops that repeat a step, innermost first.
export const loopsAround = (step) =>
  lineage(step)
    .filter(({ block }) => block.isBody && block.owner.kind === "loop")
    .map(({ parent }) => parent);

// The steps whose output this one can read, nearest first. Without a step, those that end the flow.
export function earlierSteps(tree, step) {
  const within = (one) => [
    one,
    ...(one.kind === "loop" ? [] : one.blocks.flatMap((block) => block.steps.flatMap(within))),
  ];
  const before = (one) => one.block.steps.slice(0, one.block.steps.indexOf(one));
  const isHandler = !step || lineage(step).at(-1).block !== tree.main;
  const lists = [...lineage(step).map(before), isHandler ? tree.main.steps : []];
  return lists.flatMap((steps) => steps.flatMap(within).reverse()).filter(({ id }) => id);
}
