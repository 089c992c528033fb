// Fields made from the schema, for one step or for the flow itself.

import { freeName, renameEntry } from "../model/steps.js";
import { namesSeen, suggestions } from "../model/suggestions.js";
import { insert } from "../source/edits.js";
import { isObject, pointerOf, startsWith } from "../source/values.js";
import * as controls from "./controls.js";
import { addButton, count, fill, h, icon, problemLine, sharedWith, tool, worded } from "./dom.js";
import { modeOf, modesOf, shortKey, switchMode } from "./modes.js";
import { SlotBesideShortForm } from "./slot.js";
import { chooseStep } from "./step_commands.js";
import { helpFor, inFormWords, labelOf } from "./wording.js";

// An object with no more keys than this shows them all. A larger one offers the rest to be added.
const FEW_KEYS = 5;

export class Form {
  // Each slot with the element that shows its problems.
  findings = [];

  // `memory` outlives a redrawing. It has the `modes` chosen and keys `added`, by pointer, the
  // `former` values that a choice has put aside, and the pointer of the field to `focus`.
  constructor(editor, runs, step, memory, redraw) {
    Object.assign(this, { editor, runs, step, memory, redraw, language: editor.language });
  }

  suggestions(sees) {
    return suggestions(this.editor, this.runs, this.editor.tree.at(this.step?.path), sees);
  }

  async paths(sees) {
    return (await this.suggestions(sees)).flatMap(({ values }) => values.map(({ path }) => path));
  }

  problemsOf(slot) {
    this.findings.push({ slot, element: h("div.findings", { "aria-live": "polite" }) });
    return this.findings.at(-1).element;
  }

  // `options` has the `label`, and may have a `title` to show in its place (null for none), `help`,
  // `tools`, the names that it `sees`, keys to `show`, and whether it `binds` to expressions.
  field(slot, schema, options) {
    const { label, help, tools, title = label } = options;
    const sees = [...(options.sees ?? []), ...namesSeen(help)];
    const modes = modesOf(this.language, schema, options.binds);
    const mode = modeOf(this, slot, schema, modes, options);
    const field = { ...options, form: this, slot, shape: mode.shape, sees };
    const control = mode.control ? mode.control(field) : this.#control(field);
    const onchange = ({ target }) => switchMode(this, slot, mode, modes[target.selectedIndex]);
    const choices = modes.map((it) => h("option", { selected: it === mode }, it.name));
    const picker =
      modes.length > 1 &&
      h("select.mode", { "aria-label": `Kind of value for ${label}`, onchange }, choices);
    const head =
      (title || picker || tools) && h("div.field-head", {}, h("span", {}, title), picker, tools);
    const body = h("div.control", {}, control);
    const helps = !options.isQuiet && helpFor(help, mode.shape);
    const notes = [
      this.#sharing(slot),
      helps && h("small", {}, worded(helps)),
      this.problemsOf(slot),
    ];
    const isShort = mode.shape?.type === "number" || mode.shape?.examples;
    return h(
      `div.form-field.${isShort && !picker ? "short" : ""}`,
      { "data-pointer": slot.pointer },
      head,
      body,
      notes,
    );
  }

  #sharing(slot) {
    const { path } = slot;
    const { source, tree } = this.editor;
    const users = source.aliases
      .filter(({ from }) => from.length === path.length && startsWith(path, from))
      .map((alias) => tree.around(pointerOf(alias.path))?.id ?? alias.path[0]);
    return sharedWith(users, "by an alias");
  }

  #control(field) {
    const { type } = field.shape;
    if (type === "text" || type === "number") return controls.textControl(field);
    if (type === "choice" || type === "boolean") return controls.choiceControl(field);
    if (type === "code") return controls.codeControl(field);
    if (type === "object") return this.members(field.slot, field.shape, field);
    if (type === "map") return this.#entries(field);
    if (type === "list") return this.#items(field);
    if (type === "step") return this.#loneStep(field);
    const steps = Array.isArray(field.slot.value) ? field.slot.value.length : 0;
    return (
      type === "steps" &&
      h("p.aside.steps", {}, `${count(steps, "step")}. Press + on the canvas to add one.`)
    );
  }

  // The fields of an object. Those in `hide` are left to the caller.
  members(slot, shape, { show = [], hide = [], sees, binds, prefers = {}, isEntry }) {
    const { value } = slot;
    const order = Object.keys(shape.properties);
    const short =
      !isObject(value) &&
      shortKey(this.language, shape, () => value !== undefined && value !== null);
    const isBody = (key) =>
      slot.path.length === this.step?.path.length + 1 &&
      slot.key === this.step.kind &&
      this.language.shapes(shape.properties[key])[0].type === "steps";
    const keys = order.filter((key) => !hide.includes(key) && !isBody(key));
    const slotOf = (key) => {
      if (short) return key === short ? slot : new SlotBesideShortForm(slot, key, short);
      return slot.child(key, { order, isOptional: !shape.required?.includes(key) });
    };
    // One of several entries is kept short.
    const showsAll = order.length <= FEW_KEYS && !show.length && !isEntry;
    if (isEntry) show = [order[0]];
    const isShown = (key) =>
      showsAll ||
      [show, shape.required ?? []].flat().includes(key) ||
      slotOf(key).value !== undefined ||
      this.memory.added.has(slotOf(key).pointer);
    const field = (key) => {
      const [inner, label, schema] = [slotOf(key), labelOf(key), shape.properties[key]];
      const drop = () => (this.memory.added.delete(inner.pointer), inner.write(undefined));
      const isExtra = !showsAll && inner.isOptional && !show.includes(key);
      const tools = isExtra && tool("close", `Remove ${label}`, drop);
      return this.field(inner, schema, {
        label,
        help: schema.description,
        sees,
        binds,
        tools,
        prefers: prefers[key],
      });
    };
    const offer = (key) => {
      const add = () => {
        this.memory.added.add((this.memory.focus = slotOf(key).pointer));
        this.redraw();
      };
      return addButton(labelOf(key), add, `Add ${labelOf(key)}`);
    };
    const rest = keys.filter((key) => !isShown(key));
    return h(
      "div.members",
      {},
      keys.filter(isShown).map(field),
      rest.length && h("div.offers", {}, rest.map(offer)),
    );
  }

  #firstValue(schema) {
    return this.language.initial(
      this.language.shapes(schema).find((shape) => shape.type !== "expression"),
    );
  }

  #entries({ slot, shape, label, sees, binds }) {
    const schema = shape.additionalProperties;
    const keys = () => Object.keys(isObject(slot.value) ? slot.value : {});
    const entry = (key, at) => {
      const inner = slot.child(key);
      const name = h("input.key", {
        value: key,
        "aria-label": `Name ${at + 1} of ${label}`,
        spellcheck: "false",
      });
      const refusal = h("div.findings", { "aria-live": "polite" });
      const refuse = (message) => {
        name.ariaInvalid = Boolean(message);
        fill(refusal, message && problemLine({ message }));
      };
      // Each keystroke renames from the text as it was, so a name on the way captures nothing.
      let before;
      name.onfocus = () =>
        (before = { source: this.editor.source, path: inner.path, keys: keys() });
      name.oninput = () => {
        const [old, typed] = [before.path.at(-1), name.value];
        const isTaken = typed !== old && before.keys.includes(typed);
        refuse(typed ? isTaken && "another entry has this name" : "it needs a name");
        const next = typed && !isTaken ? typed : old;
        const rename = () =>
          next === old
            ? before.source
            : renameEntry(this.language, before.source, before.path, next);
        if (this.editor.apply(rename, { typing: inner })) inner.key = next;
      };
      name.onblur = () => ((name.value = inner.key), refuse());
      const isLast = () => keys().length === 1 && slot.isOptional;
      const tools = tool("close", `Remove entry ${at + 1} of ${label}`, () =>
        (isLast() ? slot : inner).write(undefined),
      );
      return h(
        "div.entry",
        {},
        this.field(inner, schema, {
          label: `Value ${at + 1} of ${label}`,
          title: [name, refusal],
          sees,
          binds,
          tools,
          isEntry: true,
        }),
      );
    };
    const add = () => {
      const inner = slot.child(freeName("name", keys()));
      this.memory.focus = inner.pointer;
      if (isObject(slot.value)) inner.write(this.#firstValue(schema));
      else slot.write({ [inner.key]: this.#firstValue(schema) });
    };
    return h(
      "div.members",
      {},
      keys().map(entry),
      h("div.offers", {}, addButton("Add", add, `Add to ${label}`)),
    );
  }

  #items({ slot, shape, label, sees, binds }) {
    const items = Array.isArray(slot.value) ? slot.value : [];
    const item = (_, at) => {
      const inner = slot.child(at);
      const remove = () => (
        this.memory.modes.clear(),
        this.memory.former.clear(),
        (items.length === 1 && slot.isOptional ? slot : inner).write(undefined)
      );
      const tools = tool("close", `Remove item ${at + 1} of ${label}`, remove);
      return h(
        "div.entry",
        {},
        this.field(inner, shape.items, {
          label: `Item ${at + 1} of ${label}`,
          title: `Item ${at + 1}`,
          sees,
          binds,
          tools,
          isEntry: true,
        }),
      );
    };
    const add = () => {
      const inner = slot.child(items.length);
      this.memory.focus = inner.pointer;
      if (slot.value === undefined) slot.write([this.#firstValue(shape.items)]);
      else this.editor.apply((source) => insert(source, inner.path, this.#firstValue(shape.items)));
    };
    return h(
      "div.members",
      {},
      items.map(item),
      h("div.offers", {}, addButton("Add", add, `Add to ${label}`)),
    );
  }

  #loneStep({ slot }) {
    const fits = (kind) => kind.ask_settings.length;
    const choose = async ({ currentTarget }) =>
      slot.write(await chooseStep(this.editor, currentTarget, fits));
    if (!this.language.kindOf(slot.value))
      return h("div.offers", {}, addButton("Choose its kind", choose));
    return h(
      "button.reference",
      { onclick: () => this.editor.select(slot.path) },
      h("code", {}, String(slot.value.id)),
      icon("right"),
    );
  }

  // Puts each problem under the innermost field around it, and gives back those that have none.
  showProblems(problems) {
    const places = new Map(this.findings.map(({ slot }) => [slot.pointer, []]));
    const rest = problems.filter((problem) => {
      // One about a key that is missing goes under that key's field.
      const missing = /needs `(\w+)`/.exec(problem.message)?.[1];
      let pointer = (problem.pointer ?? "") + (missing ? `/${missing}` : "");
      while (pointer && !places.has(pointer)) pointer = pointer.slice(0, pointer.lastIndexOf("/"));
      return !places.get(pointer)?.push(problem);
    });
    for (const { slot, element } of this.findings) {
      // Of two fields at one place, the inner one comes first.
      const found = places.get(slot.pointer).splice(0);
      const content = JSON.stringify(found);
      if (element.content !== content)
        fill(Object.assign(element, { content }), found.map(inFormWords).map(problemLine));
    }
    return rest.map(inFormWords);
  }
}
