// What the server's schema says of flows. No key or kind of step is known here by its name.

import { isNumber, isObject } from "../source/values.js";

const EXPRESSION = "${{ a }}";
const CODE = {
  "text/javascript": "javascript",
  "text/x-python": "python",
  "application/sql": "sql",
};
const ANYTHING = ["string", "number", "boolean", "object", "array", "null"].map((type) => ({
  type,
}));

export class Language {
  #shapes = new WeakMap();
  #holdsSteps = new WeakMap();

  constructor(schema, kinds) {
    this.flow = schema;
    this.step = schema.$defs.Step;
    this.kinds = new Map(kinds.map((kind) => [kind.name, kind]));
  }

  kindOf(step) {
    return Object.keys(isObject(step) ? step : {}).find((key) => this.kinds.has(key)) ?? "";
  }

  // The forms that a value may take. Each has a `type`, and what the schema says of it. The types
  // are text, code, number, boolean, choice, null, object, map, list, steps, step and expression.
  shapes(schema) {
    if (!isObject(schema)) schema = ANYTHING;
    if (!this.#shapes.has(schema)) this.#shapes.set(schema, merged(this.#alternatives(schema)));
    return this.#shapes.get(schema);
  }

  #alternatives(schema) {
    if (schema.$ref) schema = this.flow.$defs[schema.$ref.split("/").at(-1)];
    if (schema.anyOf) return schema.anyOf.flatMap((one) => this.#alternatives(one));
    if (!schema.type) return ANYTHING.map((one) => ({ ...this.#shape(one), isFree: true }));
    return [this.#shape(schema)];
  }

  #shape(schema) {
    const shape = (type, more) => ({ ...schema, type, ...more });
    const types = [schema.type].flat();
    if (schema === this.step) return shape("step");
    if (schema.enum || "const" in schema)
      return shape("choice", { enum: schema.enum ?? [schema.const] });
    if (schema.contentMediaType) return shape("code", { language: CODE[schema.contentMediaType] });
    if (types.includes("string")) {
      const pattern = new RegExp(schema.pattern ?? "");
      const takesExpression = pattern.test(EXPRESSION);
      if (takesExpression && !pattern.test("a")) return shape("expression", { takesExpression });
      return shape("text", { takesExpression, takesNumber: types.length > 1 });
    }
    if (types.includes("array"))
      return shape(schema.items?.$ref?.endsWith("/Step") ? "steps" : "list");
    if (types.includes("object")) return shape(schema.properties ? "object" : "map");
    return shape(types.includes("integer") ? "number" : types[0]);
  }

  // The shape that a value has, if any.
  shapeOf(schema, value) {
    const fitting = this.shapes(schema).filter((shape) => fits(shape, value));
    const isComplete = (shape) => shape.required?.some((key) => Object.hasOwn(value, key));
    return fitting.find(isComplete) ?? fitting[0];
  }

  // Whether a value of this schema can be a step, or have one inside.
  holdsSteps(schema) {
    if (!isObject(schema)) return false;
    const holds = ({ type, properties, additionalProperties }) =>
      ["step", "steps"].includes(type) ||
      [...Object.values(properties ?? {}), additionalProperties].some((it) => this.holdsSteps(it));
    if (!this.#holdsSteps.has(schema))
      this.#holdsSteps.set(schema, this.shapes(schema).some(holds));
    return this.#holdsSteps.get(schema);
  }

  // The schema of a member of a value that has this shape.
  inner(shape, key) {
    if (shape.properties) return Object.hasOwn(shape.properties, key) && shape.properties[key];
    return shape.items ?? shape.additionalProperties;
  }

  // What a new value of this shape starts as.
  initial(shape) {
    if (shape.type === "step") return { id: "" };
    if (shape.type === "object") {
      const first = (key) => [key, this.initial(this.shapes(shape.properties[key])[0])];
      return Object.fromEntries((shape.required ?? []).map(first));
    }
    const values = {
      number: shape.minimum ?? 0,
      boolean: true,
      null: null,
      map: {},
      list: [],
      steps: [],
    };
    return shape.type in values
      ? values[shape.type]
      : (shape.enum?.[0] ?? shape.examples?.[0] ?? "");
  }

  // Calls `visit` with each text that is not code in another language: (text, path, isBare).
  eachText(value, schema, path, visit) {
    const shape = this.shapeOf(schema, value);
    if (typeof value === "string") {
      if (shape?.type !== "code") visit(value, path, false);
      else if (shape.language === "javascript") visit(value, path, !value.includes("${{"));
    } else if (Array.isArray(value) || isObject(value)) {
      for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
        this.eachText(member, shape && this.inner(shape, key), [...path, key], visit);
      }
    }
  }
}

// One shape of each type, but for objects. Text that may be a number is one field.
function merged(shapes) {
  const text = shapes.find((shape) => shape.type === "text" && !shape.isFree);
  const isAbsorbed = (shape) => text && shape.type === "number";
  if (shapes.some(isAbsorbed)) text.takesNumber = true;
  const isFirst = (shape) =>
    shape.type === "object" || shapes.find((it) => it.type === shape.type) === shape;
  return shapes.filter((shape) => isFirst(shape) && !isAbsorbed(shape));
}

function fits({ type, takesNumber }, value) {
  if (typeof value === "string") return ["text", "code", "choice"].includes(type);
  if (isNumber(value)) return type === "number" || takesNumber;
  if (Array.isArray(value)) return ["list", "steps"].includes(type);
  if (isObject(value)) return ["object", "map", "step"].includes(type);
  return type === (value === null ? "null" : typeof value);
}
