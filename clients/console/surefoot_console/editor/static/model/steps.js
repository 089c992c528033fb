// What can be done to a step. Each takes a source, and gives the next one.

import {
  EditError,
  fragment,
  insert,
  loosening,
  remove,
  renameKey,
  set,
  spliced,
} from "../source/edits.js";
import { Source } from "../source/source.js";
import { isSame, startsWith, valueAt, withValue } from "../source/values.js";
import { itemLines } from "../source/writing.js";
import { mentions } from "./expressions.js";
import { Tree } from "./tree.js";

export function freeName(stem, taken) {
  let number = 1;
  while (taken.includes(`${stem}${number}`)) number++;
  return `${stem}${number}`;
}

const idsOf = (language, source) => new Tree(language, source.data).steps.map(({ id }) => id);

// Where a step that is dropped at `to` ends up, once it has left `from`.
export function destination(from, to) {
  const depth = from.length - 1;
  const shifts = startsWith(to, from.slice(0, depth)) && to[depth] > from[depth];
  return shifts ? to.with(depth, to[depth] - 1) : to;
}

export function move(source, from, to) {
  return loosening(source, from, (source) =>
    insert(remove(source, from), destination(from, to), fragment(source, from)),
  );
}

export function wrapInScope(language, source, path) {
  const id = freeName("scope", idsOf(language, source));
  return loosening(source, path, (source) =>
    set(source, path, { id, scope: [fragment(source, path, { withComments: false })] }),
  );
}

// The copy and the steps in it get new ids, and read each other by those.
export function duplicate(language, source, path) {
  const original = fragment(source, path);
  const hasAnchors = (node) =>
    node?.anchor || node?.items?.some((it) => hasAnchors(it.key ? it.value : it));
  const isTied =
    hasAnchors(source.written(path)) || source.aliases.some((it) => startsWith(it.path, path));
  const lines = itemLines(isTied ? original.data : original);
  let copy = new Source(`steps:\n${lines.join("\n")}\n`);
  const taken = idsOf(language, source);
  for (const step of new Tree(language, copy.data).steps) {
    taken.push(freeName(step.id.replace(/[0-9]+$/, "") || "step", taken));
    copy = rename(language, copy, step.path, taken.at(-1));
  }
  return insert(source, path.with(-1, path.at(-1) + 1), fragment(copy, ["steps", 0]));
}

export function rename(language, source, path, id) {
  const old = valueAt(source.data, [...path, "id"]);
  const next = renameReads(language, source, ["nodes", "loops"], old, id);
  return set(next, [...path, "id"], id, ["id"]);
}

// Renames a key. What reads one of the flow's inputs or variables, or gives it a value, follows.
export function renameEntry(language, source, path, name) {
  const [root, old] = path;
  const isRead = path.length === 2 && ["inputs", "vars"].includes(root);
  if (!isRead || !/^[A-Za-z_$][\w$]*$/.test(name)) return renameKey(source, path, name);
  const { triggers } = source.data;
  const givers =
    root === "vars"
      ? new Tree(language, source.data).steps.map((step) => [...step.path, "set"])
      : (Array.isArray(triggers) ? triggers : []).map((_, at) => ["triggers", at, "inputs"]);
  source = renameReads(language, source, [root], old, name);
  for (const at of [[root], ...givers]) {
    const has = (key) => valueAt(source.data, [...at, key]) !== undefined;
    if (has(old) && !has(name)) source = renameKey(source, [...at, old], name);
  }
  return source;
}

// Changes the name where it stands in each expression, so that their layout stays.
function renameReads(language, source, roots, old, id) {
  const splices = new Map();
  const texts = [];
  language.eachText(source.data, language.flow, [], (text, at, isBare) => {
    const places = old && text.includes(old) ? mentions(text, isBare, roots, old) : [];
    if (!places.length) return;
    const { range } = source.origin(at);
    const inValue = offsetsOf(old, text);
    const inFile = offsetsOf(old, source.text.slice(range[0], range[1]));
    for (const place of inValue.length === inFile.length ? places : []) {
      const from = range[0] + inFile[inValue.indexOf(place)];
      if (from) splices.set(from, [from, from + old.length, id]);
    }
    const put = (text, place) => text.slice(0, place) + id + text.slice(place + old.length);
    texts.push([at, places.toSorted((a, b) => b - a).reduce(put, text)]);
  });
  let next = splices.size ? spliced(source, [...splices.values()]) : source;
  // An escape or a comment can hide a name's place in the file. Such a text is written afresh.
  for (const [at, text] of texts) next = set(next, at, text);
  const expected = texts.reduce((data, [at, text]) => withValue(data, at, text), source.data);
  if (!isSame(next.data, expected)) {
    throw new EditError("An anchor shares an expression with text that must not change.");
  }
  return next;
}

function offsetsOf(word, text) {
  const found = [];
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) found.push(at);
  return found;
}
