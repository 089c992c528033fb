// The syntax tree of a YAML text. Parsing is most of what an edit costs, so after a change only
// the items of a list that it touches are parsed again.
//
// A node has a `kind`, a `range` and perhaps an `anchor`. A scalar has a `type`, a `value`, its
// `source` and, if it is a block, a `header`. An alias has a `source`. A collection has `items`,
// which in a map are `{key, value}`, and is either `flow` or, as a list, has its `dashes`.

import * as yaml from "../vendor/yaml.js";

export const isAlias = (node) => node?.kind === "alias";
export const isMap = (node) => node?.kind === "map";
export const isScalar = (node) => node?.kind === "scalar";
export const isSeq = (node) => node?.kind === "seq";

// `before` has the `text` and `root` of a text that is much like this one.
export function parse(text, before) {
  const change = before?.root && difference(before.text, text);
  if (before?.root && !change) return before.root;
  // A directive changes how all that follows is read.
  const root = change && !/^\ufeff?%/m.test(text) && patched(before.root, before.text, change);
  if (root) return root;
  const { contents, errors } = parsed(text);
  if (errors.length) throw errors[0];
  return nodeOf(contents, 0);
}

// The one change that turns a text into another, or undefined if they are the same.
export function difference(old, next) {
  if (old === next) return undefined;
  let [from, kept] = [0, 0];
  const shorter = Math.min(old.length, next.length);
  while (from < shorter && old[from] === next[from]) from++;
  while (kept < shorter - from && old[old.length - 1 - kept] === next[next.length - 1 - kept])
    kept++;
  return { from, to: old.length - kept, insert: next.slice(from, next.length - kept) };
}

const parsed = (text) => yaml.parseDocument(text, { keepSourceTokens: true, uniqueKeys: false });

function nodeOf(node, offset) {
  if (!node) return null;
  if (!node.range) return { key: nodeOf(node.key, offset), value: nodeOf(node.value, offset) };
  const { anchor, type, value, source, flow, items, srcToken: token } = node;
  const range = [node.range[0] + offset, node.range[1] + offset];
  if (yaml.isAlias(node)) return { kind: "alias", range, source };
  if (yaml.isScalar(node)) {
    const header = type?.startsWith("BLOCK") ? token.props[0].source : undefined;
    return { kind: "scalar", range, anchor, type, value, source, header };
  }
  const kind = yaml.isMap(node) ? "map" : "seq";
  const dash = (_, at) => token.items[at].start.find((it) => it.type === "seq-item-ind").offset;
  const dashes = kind === "seq" && !flow ? items.map(dash).map((at) => at + offset) : undefined;
  return { kind, range, anchor, flow, dashes, items: items.map((it) => nodeOf(it, offset)) };
}

function moved(node, by) {
  if (!node || !by) return node;
  if (!node.range) return { key: moved(node.key, by), value: moved(node.value, by) };
  const copy = { ...node, range: [node.range[0] + by, node.range[1] + by] };
  if (node.items) copy.items = node.items.map((item) => moved(item, by));
  if (node.dashes) copy.dashes = node.dashes.map((at) => at + by);
  return copy;
}

const lineStart = (text, at) => text.lastIndexOf("\n", at) + 1;

// The collection after a change within it, or undefined. `end` is where the line that ends it
// begins. The innermost list that can take the change is the one that is parsed.
function patched(node, text, change, end = text.length) {
  if (!node?.items || node.flow) return undefined;
  const by = change.insert.length - (change.to - change.from);
  const offsets = node.dashes ?? node.items.map(({ key }) => key?.range[0]);
  if (offsets.includes(undefined)) return undefined;
  const starts = [...offsets.map((at) => lineStart(text, at)), end];
  const first = offsets.findLastIndex((_, at) => starts[at] <= change.from);
  const after = change.to < end ? starts.findIndex((at) => at > change.to) : offsets.length;
  if (first < 0 || (change.to >= end && end < text.length)) return undefined;

  const joined = (items, dashes) => ({
    ...node,
    range: [node.range[0], node.range[1] + by],
    items: [
      ...node.items.slice(0, first),
      ...items,
      ...node.items.slice(after).map((it) => moved(it, by)),
    ],
    dashes: dashes && [
      ...offsets.slice(0, first),
      ...dashes,
      ...offsets.slice(after).map((at) => at + by),
    ],
  });
  const entry = node.items[first];
  const inner =
    after === first + 1 && patched(isMap(node) ? entry.value : entry, text, change, starts[after]);
  if (inner)
    return isMap(node) ? joined([{ ...entry, value: inner }]) : joined([inner], [offsets[first]]);
  if (isMap(node)) return undefined;

  // Lines that begin with a dash in the list's column, and are a list by themselves, mean the same
  // between the lines around them.
  const lines =
    text.slice(starts[first], change.from) + change.insert + text.slice(change.to, starts[after]);
  const opening = `${" ".repeat(offsets[first] - starts[first])}-`;
  if (!lines.startsWith(opening) || /^(---|\.\.\.)/m.test(lines)) return undefined;
  const { contents, errors } = parsed(lines);
  if (errors.length || !yaml.isSeq(contents)) return undefined;
  const list = nodeOf(contents, starts[first]);
  return joined(list.items, list.dashes);
}
