// A place in the flow that a field reads and writes.

import { fragment, remove, set } from "../source/edits.js";
import { pointerOf, valueAt } from "../source/values.js";

export class Slot {
  // `order` has the keys of the object around it as they are usually written. One that
  // `isOptional` is left out when it is empty.
  constructor(editor, parent, key, { order = [], isOptional = false } = {}) {
    Object.assign(this, { editor, parent, key, order, isOptional });
  }

  static at(editor, path) {
    return path.reduce((parent, key) => parent.child(key), new Slot(editor));
  }

  // Worked out afresh, because a key further out may have been renamed.
  get path() {
    return this.parent ? [...this.parent.path, this.key] : [];
  }

  get pointer() {
    return pointerOf(this.path);
  }

  get value() {
    return valueAt(this.editor.data, this.path);
  }

  child(key, options) {
    return new Slot(this.editor, this, key, options);
  }

  // Undefined removes it.
  write(value, typing) {
    const { path, order } = this;
    const edit = (source) =>
      value === undefined ? remove(source, path) : set(source, path, value, order);
    return this.editor.apply(edit, { typing });
  }
}

// A key of an object that is written in its short form, as `stop_if: X` is for `{when: X}`.
// Writing to it spells the object out.
export class SlotBesideShortForm extends Slot {
  constructor(parent, key, shortKey) {
    super(parent.editor, parent, key, { isOptional: true });
    this.shortKey = shortKey;
  }

  write(value) {
    if (value === undefined) return false;
    const { path, value: short } = this.parent;
    return this.editor.apply((source) => {
      const kept = Array.isArray(short)
        ? short.map((_, at) => fragment(source, [...path, at]))
        : short;
      return set(source, path, { [this.shortKey]: kept, [this.key]: value });
    });
  }
}
