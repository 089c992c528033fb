// Makes an element match a newer copy of itself, and leaves alone what the person has done to it.

import { Idiomorph } from "./vendor/idiomorph-0.8.0.js";

const TYPED = ["value", "checked", "selected"];

// `cause` is `repaint`, `link` or `answer`. A repaint spares the field that has the focus, and only
// the answer to a form changes what is said to be wrong with it.
export function morph(old, next, cause = "repaint") {
  Idiomorph.morph(old, next, {
    ignoreActiveValue: cause === "repaint" && document.activeElement.matches("input, textarea"),
    callbacks: {
      beforeNodeMorphed(node, newer) {
        if (node.matches?.(".problem")) return cause === "answer";
        if (node.matches?.("#refusal")) return cause !== "repaint";
        if (!node.matches?.("[data-keep]")) return true;
        Object.assign(node.dataset, newer.dataset);
        return false;
      },
      beforeAttributeUpdated(name, element) {
        if (name === "aria-invalid") return cause === "answer";
        // Hidden fields stay too, so a form goes on naming what the person saw.
        return name !== "open" && !(TYPED.includes(name) && element.closest("form[method=post]"));
      },
    },
  });
}
