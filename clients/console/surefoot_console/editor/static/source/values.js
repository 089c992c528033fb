// A flow's data, and the paths into it. A path is a list of keys and indexes.

// A number whose digits a double would lose, such as 3.10.
export class Digits {
  constructor(text) {
    this.text = text;
  }
  toString() {
    return this.text;
  }
}

// An item of a list with the lines that it was written in, so that it moves with its comments.
export class Fragment {
  constructor(data, lines) {
    Object.assign(this, { data, lines });
  }
}

export const isNumber = (value) => typeof value === "number" || value instanceof Digits;

export const isObject = (value) =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype;

export const isCollection = (value) => Array.isArray(value) || isObject(value);

// The number that the text spells as JSON would, or undefined.
export function numberOf(text) {
  if (!/^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$/.test(text)) return undefined;
  return String(Number(text)) === text ? Number(text) : new Digits(text);
}

export function valueAt(value, path) {
  for (const key of path) {
    if (!isCollection(value) || !Object.hasOwn(value, key)) return undefined;
    value = value[key];
  }
  return value;
}

export const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));

// A copy with the value at `path` replaced. Undefined removes a key.
export function withValue(data, [key, ...rest], value) {
  if (key === undefined) return value;
  const inner = withValue(valueAt(data, [key]), rest, value);
  if (typeof key === "number") return data.with(key, inner);
  const changed = { ...(isObject(data) ? data : {}), [key]: inner };
  if (inner === undefined) delete changed[key];
  return changed;
}

export function isSame(one, other) {
  if (one === other) return true;
  if (one instanceof Fragment) return isSame(one.data, other);
  if (other instanceof Fragment) return isSame(one, other.data);
  if (isNumber(one)) return isNumber(other) && String(one) === String(other);
  if (!isCollection(one) || !isCollection(other)) return false;
  const keys = Object.keys(one);
  return (
    Array.isArray(one) === Array.isArray(other) &&
    keys.length === Object.keys(other).length &&
    keys.every((key) => isSame(one[key], valueAt(other, [key])))
  );
}

export const startsWith = (path, start) => start.every((key, at) => path[at] === key);

export const pointerOf = (path) =>
  path.map((key) => `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
