// The kinds of value that a field offers: each shape that the schema allows, and expressions.

import { isPath, wholeExpression, wrapped } from "../model/expressions.js";
import { isObject } from "../source/values.js";
import { inline } from "../source/writing.js";
import * as controls from "./controls.js";

const NAMES = {
  ...{ text: "Text", number: "Number", boolean: "True or false", null: "Null", choice: "A choice" },
  ...{ list: "List", map: "Object", steps: "Steps", code: "Code" },
};

// Each has a `name`, and a `shape` unless it is an expression.
export function modesOf(language, schema, binds) {
  const all = language.shapes(schema);
  const isHidden = (shape) =>
    shape.type === "expression" ||
    (shape.type === "null" && !shape.isFree) ||
    all.some((object) => shortKey(language, object, (inner) => inner.type === shape.type));
  const shapes = all.filter((shape) => !isHidden(shape));
  const isCondition = shapes.some(({ language }) => language === "javascript");
  const nameOf = (shape) => {
    if (shapes.length === 1) return "Static";
    if (isCondition) return shape.type === "code" ? "Condition" : "Fixed";
    if (shape.type === "object" && shapes.some(({ type }) => type === "boolean")) return "Custom";
    return (
      shape.title?.replace(/(?<=.)[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`) ??
      NAMES[shape.type]
    );
  };
  const modes = shapes.map((shape) => ({ name: nameOf(shape), shape }));
  if (binds && all.some((shape) => shape.takesExpression)) {
    modes.push({ name: "From node", control: controls.nodeControl });
    modes.push({ name: "Expression", control: controls.expressionControl });
  }
  return modes;
}

// The one required key of an object, if a value that `fits` may stand for the whole object.
export function shortKey(language, shape, fits) {
  const [key, other] = shape.required ?? [];
  const isShort = (inner) => ["code", "boolean", "steps"].includes(inner.type) && fits(inner);
  return key && !other && language.shapes(shape.properties[key]).some(isShort) ? key : undefined;
}

export function modeOf({ language, memory }, slot, schema, modes, { prefers }) {
  const { value } = slot;
  const named = (name) => modes.find((mode) => mode.name === name);
  const source = wholeExpression(value);
  const chosen = named(memory.modes.get(slot.pointer));
  if (source !== undefined && named("Expression")) {
    return named(isPath(source) && chosen?.name !== "Expression" ? "From node" : "Expression");
  }
  if (value === undefined || value === "") return chosen ?? named(prefers) ?? modes[0];
  const shape = language.shapeOf(schema, value);
  const isShort = (mode) =>
    shape && mode.shape && shortKey(language, mode.shape, (inner) => inner.type === shape.type);
  const isEmptyObject =
    isObject(value) && !Object.keys(value).length && chosen?.shape?.type === "object";
  const found =
    (isEmptyObject && chosen) ||
    modes.find((mode) => shape && mode.shape === shape) ||
    modes.find(isShort);
  if (found || value === null) return found ?? modes[0];
  // It is not what the schema takes. It is shown as it is, with the server's problem below it.
  modes.push({ name: "As written", shape: language.shapeOf(null, value) });
  return modes.at(-1);
}

// A kind that is chosen again gets back the value that it had.
export function switchMode({ language, memory }, slot, old, { name, shape }) {
  const { value, pointer } = slot;
  memory.modes.set(pointer, name);
  memory.former.set(`${pointer} ${old.name}`, value);
  const source = wholeExpression(value);
  const former = memory.former.get(`${pointer} ${name}`);
  let next = shape ? language.initial(shape) : "";
  if (former !== undefined && former !== "") next = former;
  else if (source !== undefined && (name === "Expression" || (!shape && isPath(source))))
    next = value;
  else if (name === "Expression" && value) {
    const json = inline(value, { json: true });
    if (!json.includes("${{") && json !== "{}" && json !== "[]") next = wrapped(json);
  }
  slot.write(next === "" && slot.isOptional ? undefined : next);
}
