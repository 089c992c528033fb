// The elements of the canvas, in the console's own classes, with a + wherever a step can go.
// Each step keeps its elements from one edit to the next, so the browser lays out only what moved.

import { pointerOf, valueAt } from "../source/values.js";
import { h, icon } from "./dom.js";
import { FLOW_PATHS, STEP_PATHS, labelOf } from "./wording.js";

export class Drawing {
  element = h("div.drawing");
  // By pointer. A card has its `step`. A + has the `path` that it adds at, and that `place` in words.
  cards = new Map();
  pluses = new Map();
  #own = new Parts();
  // By step.
  #parts = new Map();

  update(tree) {
    this.#inherit(tree);
    this.cards.clear();
    this.pluses.clear();
    const own = this.#own;
    const title = "The flow's inputs, triggers and settings";
    const handler = (block) => {
      const parts = own.within(block.key);
      const words = FLOW_PATHS[block.key] ?? labelOf(block.key);
      return parts.holding("div.frame.handler", [
        parts.kept("title", () => h("span.terminal", {}, words)),
        this.#sequence(block, parts),
      ]);
    };
    arrange(this.element, [
      own.kept("start", () => h("button.terminal", { title }, "Start")),
      this.#sequence(tree.main, own),
      own.kept("end", () => h("div.finish", {}, h("span.terminal", {}, "End"))),
      tree.handlers.map(handler),
    ]);
  }

  // A step is known by its id or, once it has been renamed, by its place.
  #inherit({ steps }) {
    const free = new Map(this.#parts);
    this.#parts = new Map();
    for (const key of ["id", "pointer"]) {
      const earlier = new Map([...free.keys()].map((step) => [step[key], step]));
      for (const step of steps) {
        const old = earlier.get(step[key]);
        if (this.#parts.has(step) || !free.has(old)) continue;
        this.#parts.set(step, free.get(old));
        free.delete(old);
      }
    }
    for (const step of steps) if (!this.#parts.has(step)) this.#parts.set(step, new Parts());
  }

  #sequence(block, parts) {
    const { steps, isSingle } = block;
    const items = steps.map((step, index) => {
      const own = this.#parts.get(step);
      return [
        !isSingle && this.#gap(own, [...block.path, index], `before ${step.id}`),
        own.holding("div.placed", this.#shape(step, own)),
      ];
    });
    const end = [...block.path, steps.length];
    const last =
      !isSingle && this.#gap(parts, end, `at the end of ${nameOf(block)}`, !steps.length);
    return parts.holding("div.sequence", [items, last]);
  }

  #gap(parts, path, place, isAlone) {
    const gap = parts.kept(isAlone ? "lone gap" : "gap", () => {
      const words = isAlone && h("span", {}, "Add a step");
      return h("div.gap", {}, h("button.plus", {}, icon("editor-plus"), words));
    });
    this.pluses.set(pointerOf(path), Object.assign(gap.firstChild, { path, place }));
    return gap;
  }

  #shape(step, parts) {
    const draggable = String(!step.block.isSingle);
    const card = parts.kept(`card ${draggable}`, () => h("div.node", { draggable }));
    this.cards.set(step.pointer, Object.assign(card, { step }));
    const inside = step.blocks.filter((block) => block.isBody);
    // An undo is no part of the way through the flow, so it hangs from its step.
    const undo = step.blocks.find((block) => block.key === "undo");
    const beside = step.blocks.filter((block) => !block.isBody && block !== undo);
    const body = parts.within("body");
    const isFrame = inside.length === 1 && !inside[0].isBranch;
    const branch = (block, at) => this.#branch(body.within(at), block.name, block);
    const detours = (isRejoining) => {
      const blocks = beside.filter((block) => rejoins(block) === isRejoining);
      const fork = parts.within(`detours ${isRejoining}`);
      const classes = isRejoining ? "detour" : "detour.ends";
      const detour = (block) =>
        this.#branch(fork.within(block.key), STEP_PATHS[block.key] ?? block.key, block, classes);
      return (
        blocks.length &&
        fork.holding("div.fork", [
          this.#branch(fork, "no error", null, "straight"),
          blocks.map(detour),
        ])
      );
    };
    return [
      isFrame ? body.holding("div.frame", [card, this.#sequence(inside[0], body)]) : card,
      inside.length && !isFrame && body.holding("div.fork", inside.map(branch)),
      undo &&
        parts.holding("div.undo", [
          parts.kept("undo", () => h("p", {}, STEP_PATHS.undo)),
          this.#sequence(undo, parts.within("undo")),
        ]),
      [true, false].map(detours),
    ];
  }

  #branch(parts, label, block, classes = "") {
    const end = () =>
      classes.endsWith("ends") ? h("span.label", {}, "Ends here") : h("span.wire.down");
    const caption = parts.kept("caption", () => h("span.label"));
    const branch = parts.holding(`div.branch.${classes}`, [
      parts.kept("wire", () => h("span.wire")),
      caption,
      block && this.#sequence(block, parts),
      parts.kept("foot", end),
    ]);
    if (branch.ariaLabel !== label) {
      Object.assign(branch, { role: "group", ariaLabel: label });
      caption.textContent = label;
    }
    return branch;
  }
}

// Things that are made once, and found again by name.
class Parts {
  #made = new Map();

  kept(name, make) {
    if (!this.#made.has(name)) this.#made.set(name, make());
    return this.#made.get(name);
  }

  within(name) {
    return this.kept(`within ${name}`, () => new Parts());
  }

  holding(tag, children) {
    const element = this.kept(tag, () => h(tag));
    arrange(element, children);
    return element;
  }
}

// Gives an element these children, and leaves alone those that are in place.
function arrange(parent, children) {
  const wanted = children.flat(Infinity).filter(Boolean);
  let next = parent.firstChild;
  const drop = () => ([next] = [next.nextSibling, next.remove()]);
  for (const [at, child] of wanted.entries()) {
    while (next && next !== child && isInTheWay(next, child, wanted.indexOf(next, at) - at)) drop();
    if (next === child) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
  while (next) drop();
}

// Of two children in the wrong order, the one that has further to go is moved.
function isInTheWay(element, child, distance) {
  for (let it = element, steps = distance; it && steps > 0; it = it.nextSibling, steps--) {
    if (it === child) return true;
  }
  return distance < 0;
}

const rejoins = (block) =>
  block.isSingle || valueAt(block.owner?.data, [block.key, "then"]) === "continue";

function nameOf({ owner, name, key, isBody }) {
  const where = owner ? `${name && name !== "steps" ? `${name} of ` : ""}${owner.id}` : "the flow";
  return isBody || key === "steps" ? where : `${key} of ${where}`;
}
