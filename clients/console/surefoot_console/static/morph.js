// Makes an element match a newer copy of itself, and leaves alone what the person has done to it.

import { Idiomorph } from "./vendor/idiomorph-0.8.0.js";

const TYPED = ["value", "checked", "selected"];

// A repaint is nothing that the person asked for, so it also spares the field that has the focus.
export function morph(old, next, { isRepaint = false } = {}) {
  Idiomorph.morph(old, next, {
    ignoreActiveValue: isRepaint,
    callbacks: {
      beforeNodeMorphed(node, newer) {
        if (!node.matches?.("[data-keep]")) return true;
        Object.assign(node.dataset, newer.dataset);
        return false;
      },
      beforeAttributeUpdated(name, element) {
        return name !== "open" && !(TYPED.includes(name) && element.closest("form[method=post]"));
      },
    },
  });
}
