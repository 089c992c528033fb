// A flow's text with its syntax tree and its data. It never changes: an edit gives a new one.

import { isAlias, isMap, isScalar, isSeq, parse } from "./syntax.js";
import { Digits, isObject, numberOf } from "./values.js";

// As in the server's reader. A few aliases can stand for more values than there is memory for.
const MOST_VALUES = 4 * 2 ** 20;

export const keyOf = (pair) => String(pair.key?.source ?? "");
export const isMerge = (pair) => pair.key?.type === "PLAIN" && pair.key.source === "<<";
export const isBlockText = (node) => isScalar(node) && node.type?.startsWith("BLOCK");

export class Source {
  // Each alias with its path and the node that it stands for, in written order.
  aliases = [];
  #anchors = new Map();
  #targets = new Map();
  #size = 0;

  // It is read sooner with a source `before` it that differs little.
  constructor(text, before) {
    this.text = text;
    this.newline = /\r?\n/.exec(text)?.[0] ?? "\n";
    try {
      this.root = parse(text, before);
      this.data = this.#read(this.root, []);
      if (!isObject(this.data)) throw new Error("A flow is an object with `name` and `steps`.");
    } catch (error) {
      Object.assign(this, { data: {}, root: null, error: error.message.split(/:?\n/)[0] });
    }
  }

  get isJson() {
    return Boolean(this.root?.flow && this.root.items[0]?.key.type === "QUOTE_DOUBLE");
  }

  #read(node, path) {
    if (++this.#size > MOST_VALUES) throw new Error("With its aliases expanded, it is too large.");
    if (isAlias(node)) {
      const anchor = this.#anchors.get(node.source);
      if (!anchor) throw new Error(`No value above has the anchor &${node.source}.`);
      this.aliases.push({ node, path, ...anchor });
      this.#targets.set(node, anchor.target);
      this.#size += anchor.size;
      return anchor.data;
    }
    const before = this.#size;
    const data = isMap(node)
      ? this.#readMap(node, path)
      : isSeq(node)
        ? node.items.map((item, index) => this.#read(item, [...path, index]))
        : scalar(node);
    if (node?.anchor) {
      this.#anchors.set(node.anchor, { target: node, from: path, data, size: this.#size - before });
    }
    return data;
  }

  #readMap(node, path) {
    const members = new Map();
    for (const pair of node.items) {
      const value = this.#read(pair.value, [...path, keyOf(pair)]);
      if (!isMerge(pair)) members.set(keyOf(pair), value);
      else {
        for (const [key, it] of [value].flat().flatMap((each) => Object.entries(each ?? {}))) {
          if (!members.has(key)) members.set(key, it);
        }
      }
    }
    return Object.fromEntries(members);
  }

  // The node that is written at a path, looking through no alias.
  written(path) {
    return path.reduce((node, key) => child(node, key), this.root);
  }

  // The node that gives the value at a path, wherever it is written.
  origin(path) {
    const resolve = (node) => this.#targets.get(node) ?? node;
    const inherited = (node, key) => {
      const merged = isMap(node) && resolve(node.items.find(isMerge)?.value);
      const parents = isSeq(merged) ? merged.items : merged ? [merged] : [];
      return child(node, key) ?? parents.map((it) => inherited(resolve(it), key)).find(Boolean);
    };
    return path.reduce((node, key) => resolve(inherited(node, key)), this.root);
  }

  // Where a node's own text ends, before any comment or blank line after it.
  end(node) {
    if (isBlockText(node)) {
      const keepsBlankLines = node.header.includes("+");
      const lines = this.text.slice(node.range[0], node.range[1]);
      const rest = keepsBlankLines ? /\r?\n *$/ : /(\r?\n *)+$/;
      return node.range[0] + lines.replace(rest, "").length;
    }
    if (!node.items || node.flow) return node.range[1];
    return this.entryEnd(node, node.items.length - 1);
  }

  // Where a key or an item begins. An item of a block list begins at its dash.
  entryStart(parent, index) {
    const entry = parent.items[index];
    if (isMap(parent)) return entry.key.range[0];
    if (!parent.flow) return this.indicatorEnd(parent, index) - 1;
    return entry.anchor
      ? this.text.lastIndexOf(`&${entry.anchor}`, entry.range[0])
      : entry.range[0];
  }

  entryEnd(parent, index) {
    const value = isMap(parent) ? parent.items[index].value : parent.items[index];
    return isEmpty(value) ? this.indicatorEnd(parent, index) : this.end(value);
  }

  // Just after the colon of a key, or the dash of an item.
  indicatorEnd(parent, index) {
    if (isMap(parent)) return this.text.indexOf(":", parent.items[index].key.range[1]) + 1;
    return parent.dashes[index] + 1;
  }

  lineStart(at) {
    const start = at && this.text.lastIndexOf("\n", at - 1) + 1;
    return start || Number(this.text.startsWith("\ufeff"));
  }

  // Before the line break.
  lineEnd(at) {
    const found = this.text.indexOf("\n", at);
    if (found < 0) return this.text.length;
    return this.text[found - 1] === "\r" ? found - 1 : found;
  }

  column(at) {
    return at - this.lineStart(at);
  }
}

export const isEmpty = (node) => !node || node.range[0] === node.range[1];

export function indexIn(parent, key) {
  return isMap(parent) ? parent.items.findIndex((pair) => keyOf(pair) === key) : key;
}

function child(node, key) {
  if (isMap(node)) return node.items[indexIn(node, key)]?.value;
  return isSeq(node) && typeof key === "number" ? node.items[key] : undefined;
}

function scalar(node) {
  if (typeof node?.value !== "number") return node?.value ?? null;
  return numberOf(node.source) ?? new Digits(node.source);
}
