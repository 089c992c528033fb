// Edits by path. Each touches only the lines of what it changes, and is read back before it counts.
//
// An edit under an anchor changes the anchor, and so every use of it. An edit through an alias
// first gives that place a copy of its own.

import { Source, indexIn, isMerge, keyOf } from "./source.js";
import { fragmentOf, insertEntry, removeEntry, replaceValue } from "./splices.js";
import { isAlias, isMap, isScalar, isSeq } from "./syntax.js";
import { isCollection, isObject, isSame, startsWith, valueAt, withValue } from "./values.js";
import { inline } from "./writing.js";

export class EditError extends Error {}

const cannot = () => new EditError("The way that this part is written needs the YAML view.");

export function spliced(source, splices) {
  let { text } = source;
  for (const [from, to, insert] of splices.toSorted((a, b) => a[0] - b[0]).reverse()) {
    text = text.slice(0, from) + insert + text.slice(to);
  }
  return new Source(text, source);
}

// Applies the splices that `make` gives, if they make `value` the value at `path` and harm no other.
function checked(source, path, value, make) {
  const expected = withValue(source.data, path, value);
  const isShared = source.aliases.some(({ from }) => startsWith(path, from));
  const compared = isShared ? path : [];
  // Text of several lines would take in a comment below it that is indented as far.
  for (const style of [{}, { oneLine: true }]) {
    const next = spliced(source, make(style));
    if (!next.error && isSame(valueAt(next.data, compared), valueAt(expected, compared)))
      return next;
  }
  throw cannot();
}

function replace(source, path, value) {
  if (!path.length) throw cannot();
  const parent = source.written(path.slice(0, -1));
  const index = indexIn(parent, path.at(-1));
  return checked(source, path, value, (style) => replaceValue(source, parent, index, value, style));
}

// Writes out each list and object on the way to `path` that comes from an alias.
function owned(source, path) {
  for (let depth = 1; depth <= path.length; depth++) {
    const here = path.slice(0, depth);
    const [node, value] = [source.written(here), valueAt(source.data, here)];
    if (!isCollection(value)) break;
    if (isAlias(node)) source = replace(source, here, value);
    else if (!node) source = addKey(source, here, value, []);
  }
  return source;
}

function addKey(source, path, value, order) {
  const [around, key] = [path.slice(0, -1), path.at(-1)];
  const parent = source.written(around);
  if (!isMap(parent) || isBareBrackets(source, around)) {
    return replace(source, around, { [key]: value });
  }
  const earlier = order.slice(0, order.indexOf(key));
  const index = order.includes(key)
    ? parent.items.findLastIndex((pair) => earlier.includes(keyOf(pair)) || isMerge(pair)) + 1
    : parent.items.length;
  const make = (style) => insertEntry(source, parent, index, key, value, style);
  return checked(source, path, value, make);
}

// `{}` or `[]` among lines, which gives way to lines when it gets an entry.
function isBareBrackets(source, path) {
  return !source.written(path).items.length && !source.written(path.slice(0, -1)).flow;
}

// Writes out the aliases that tie what is at `path` to the rest of the file.
function untied(source, path) {
  const crosses = (alias) => startsWith(alias.path, path) !== startsWith(alias.from, path);
  for (let alias; (alias = source.aliases.findLast(crosses));) {
    const merge = alias.path.indexOf("<<");
    source =
      merge < 0
        ? replace(source, alias.path, alias.data)
        : unmerged(source, alias.path.slice(0, merge));
  }
  return source;
}

// Writes out the keys that an object gets by `<<`.
function unmerged(source, path) {
  const data = valueAt(source.data, path);
  for (const key of Object.keys(data)) {
    if (indexIn(source.written(path), key) < 0)
      source = addKey(source, [...path, key], data[key], []);
  }
  const parent = source.written(path);
  return checked(source, path, data, () =>
    removeEntry(source, parent, parent.items.findIndex(isMerge)),
  );
}

// Makes an edit that takes away or moves what is at `path`, which may hold anchors and aliases.
export function loosening(source, path, edit) {
  try {
    return edit(source);
  } catch (error) {
    if (!(error instanceof EditError)) throw error;
    return edit(untied(source, path));
  }
}

// The server refuses an anchor on a scalar that no alias uses, as a likely slip.
export function withoutIdleAnchors(before, after) {
  const used = new Set(after.aliases.map(({ node }) => node.source));
  const idle = new Set(before.aliases.map(({ node }) => node.source).filter((it) => !used.has(it)));
  const splices = [];
  const visit = (node) => {
    if (isScalar(node) && idle.has(node.anchor)) {
      const at = after.text.lastIndexOf(`&${node.anchor}`, node.range[0]);
      splices.push([at, node.range[0], ""]);
    }
    for (const entry of node?.items ?? []) visit(isMap(node) ? entry.value : entry);
  };
  if (idle.size) visit(after.root);
  return splices.length ? spliced(after, splices) : after;
}

// `order` lists the keys of the object that gains one, in the order that they are usually written.
export function set(source, path, value, order = []) {
  const old = valueAt(source.data, path);
  if (isSame(old, value)) return source;
  const around = path.slice(0, -1);
  if (!isCollection(valueAt(source.data, around))) {
    return set(source, around, { [path.at(-1)]: value });
  }
  return loosening(owned(source, around), path, (source) =>
    indexIn(source.written(around), path.at(-1)) < 0
      ? addKey(source, path, value, order)
      : replace(source, path, value),
  );
}

// Puts a value into a list, so that `path` leads to it. A list that is missing is made.
export function insert(source, path, value) {
  const [around, index] = [path.slice(0, -1), path.at(-1)];
  const items = valueAt(source.data, around);
  if (!Array.isArray(items)) return set(source, around, [value]);
  source = owned(source, around);
  if (isBareBrackets(source, around)) return replace(source, around, [value]);
  const make = (style) =>
    insertEntry(source, source.written(around), index, undefined, value, style);
  return checked(source, around, items.toSpliced(index, 0, value), make);
}

export function remove(source, path) {
  if (valueAt(source.data, path) === undefined) return source;
  const [around, key] = [path.slice(0, -1), path.at(-1)];
  return loosening(owned(source, around), path, (source) => {
    const isInherited = (alias) =>
      startsWith(alias.path, [...around, "<<"]) && valueAt(alias.data, [key]) !== undefined;
    if (source.aliases.some(isInherited)) source = unmerged(source, around);
    const [parent, data] = [source.written(around), valueAt(source.data, around)];
    const rest = isObject(data) ? withValue(data, [key], undefined) : data.toSpliced(key, 1);
    if (parent.items.length === 1 && !parent.flow) return replace(source, around, rest);
    return checked(source, around, rest, () => removeEntry(source, parent, indexIn(parent, key)));
  });
}

export function renameKey(source, path, name) {
  const [around, key] = [path.slice(0, -1), path.at(-1)];
  source = owned(source, around);
  if (source.written(around).items.some(isMerge)) source = unmerged(source, around);
  const parent = source.written(around);
  const [from, to] = parent.items[indexIn(parent, key)].key.range;
  const entries = Object.entries(valueAt(source.data, around));
  const renamed = Object.fromEntries(entries.map(([it, value]) => [it === key ? name : it, value]));
  const text = inline(name, { inFlow: parent.flow, json: source.isJson });
  return checked(source, around, renamed, () => [[from, to, text]]);
}

// The item at `path`, to be put somewhere else as it is written.
export function fragment(source, path, { withComments = true } = {}) {
  const parent = source.written(path.slice(0, -1));
  const data = valueAt(source.data, path);
  return fragmentOf(source, isSeq(parent) ? parent : null, path.at(-1), data, withComments);
}
