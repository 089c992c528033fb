// Changes to the text at the parser's positions. Each gives a list of [from, to, new text].
// `parent` is a list or an object that is written out, and `index` the place of an entry in it.

import { isBlockText, isEmpty } from "./source.js";
import { isMap } from "./syntax.js";
import { Fragment, isCollection } from "./values.js";
import { block, indented, inline, itemLines, pairLines } from "./writing.js";

const below = (source, lines, column) =>
  indented(lines, column)
    .map((line) => source.newline + line)
    .join("");

// The line break before a line that starts here, which goes when that line goes.
const breakBefore = (source, start) => start - (source.text[start - 2] === "\r" ? 2 : 1);

export function replaceValue(source, parent, index, value, style) {
  const old = isMap(parent) ? parent.items[index].value : parent.items[index];
  // Quotes that were a matter of taste stay. Those that the old text needed go with it.
  const isTaste =
    old?.type?.startsWith("QUOTE") && inline(old.value, { inFlow: parent.flow }) === old.value;
  const quote = isTaste ? old.type : undefined;
  const end = source.entryEnd(parent, index);
  if (parent.flow) {
    const text = inline(value, { quote, inFlow: true, json: source.isJson });
    return [isEmpty(old) ? [end, end, ` ${text}`] : [old.range[0], end, text]];
  }
  const column = source.column(source.entryStart(parent, index));
  const afterIndicator = source.indicatorEnd(parent, index);
  const isBlock = Boolean(old?.items && !old.flow);
  if (!isMap(parent) && (isBlock || isCollection(value))) {
    const [first, ...rest] = itemLines(value, style);
    return [[afterIndicator, source.lineEnd(end), first.slice(1) + below(source, rest, column)]];
  }
  const { head, body } =
    old?.flow && old.items.length
      ? { head: inline(value), body: [] }
      : block(value, { ...style, quote, literal: isBlockText(old) });

  // An anchor before the value stays, and so does a comment on the key's line.
  const anchor = /^[ \t]+&\S+/.exec(
    source.text.slice(afterIndicator, source.lineEnd(afterIndicator)),
  );
  const from = afterIndicator + (anchor?.[0].length ?? 0);
  let headEnd = end;
  if (isBlock || isEmpty(old)) headEnd = from;
  else if (isBlockText(old)) headEnd = old.range[0] + old.header.length;
  const gap = /^[ \t]*/.exec(source.text.slice(from, headEnd))[0] || " ";
  const lines = below(
    source,
    body,
    isBlockText(old) ? textColumn(source, old, column) : column + 2,
  );
  return [
    [from, headEnd, head && gap + head],
    [source.lineEnd(headEnd), source.lineEnd(Math.max(end, headEnd)), lines],
  ];
}

function textColumn(source, node, column) {
  return /\n( +)\S/.exec(source.text.slice(node.range[0], node.range[1]))?.[1].length ?? column + 2;
}

// `key` is undefined in a list. The parent has an entry already, unless it is in brackets.
export function insertEntry(source, parent, index, key, value, style) {
  if (parent.flow) return insertInBrackets(source, parent, index, key, value);
  const first = source.entryStart(parent, 0);
  const column = source.column(first);
  const lines = isMap(parent) ? pairLines(key, value, style) : itemLines(value, style);
  const gap =
    !isMap(parent) && parent.items.length > 1 && blankAbove(source, parent, 1) ? [""] : [];
  if (index > 0) {
    const at = source.lineEnd(source.entryEnd(parent, index - 1));
    return [[at, at, below(source, [...gap, ...lines], column)]];
  }
  const at = isMap(parent) ? first : commentsStart(source, first);
  const text = below(source, [...lines, ...gap], column).trimStart();
  return [[at, at, text + source.newline + " ".repeat(column)]];
}

function insertInBrackets(source, parent, index, key, value) {
  const style = { inFlow: true, json: source.isJson };
  const text = (isMap(parent) ? `${inline(key, style)}: ` : "") + inline(value, style);
  if (!parent.items.length) return [[parent.range[0] + 1, parent.range[0] + 1, text]];
  const first = source.entryStart(parent, 0);
  const isSpread = source.lineStart(first) > parent.range[0];
  const comma = isSpread ? `,${source.newline}${" ".repeat(source.column(first))}` : ", ";
  const at = index ? source.entryEnd(parent, index - 1) : first;
  return [[at, at, index ? comma + text : text + comma]];
}

// The parent has another entry, unless it is in brackets.
export function removeEntry(source, parent, index) {
  const [start, end] = [source.entryStart(parent, index), source.entryEnd(parent, index)];
  const next = index + 1 < parent.items.length && source.entryStart(parent, index + 1);
  if (parent.flow) {
    if (index) return [[source.entryEnd(parent, index - 1), end, ""]];
    return [next ? [start, next, ""] : [parent.range[0] + 1, parent.range[1] - 1, ""]];
  }
  const from = isMap(parent) ? start : commentsStart(source, start);
  if (index === 0) {
    const rest = /^\s*/.exec(source.text.slice(source.lineEnd(end), next))[0];
    return [[from, source.lineEnd(end) + rest.length, ""]];
  }
  let above = breakBefore(source, source.lineStart(from));
  if (!isMap(parent) && blankAbove(source, parent, index)) {
    above = breakBefore(source, source.lineStart(above));
  }
  return [[above, source.lineEnd(end), ""]];
}

// The comment lines just above an item, and as far in as its dash, belong to it.
function commentsStart(source, dash) {
  const prefix = `${" ".repeat(source.column(dash))}#`;
  let start = source.lineStart(dash);
  while (start > 1 && source.text.startsWith(prefix, source.lineStart(start - 1))) {
    start = source.lineStart(start - 1);
  }
  return start + prefix.length - 1;
}

function blankAbove(source, parent, index) {
  const start = source.lineStart(commentsStart(source, source.entryStart(parent, index)));
  const isOwn = source.lineStart(start - 1) > source.entryEnd(parent, index - 1);
  return isOwn && !source.text.slice(source.lineStart(start - 1), start).trim();
}

// An item with its lines, if it has lines of its own.
export function fragmentOf(source, parent, index, data, withComments) {
  if (!parent?.items || parent.flow) return new Fragment(data);
  const dash = source.entryStart(parent, index);
  const from = source.lineStart(withComments ? commentsStart(source, dash) : dash);
  const text = source.text.slice(from, source.lineEnd(source.entryEnd(parent, index)));
  const margin = new RegExp(`^ {0,${source.column(dash)}}`);
  const lines = text.split(/\r?\n/).map((line) => line.replace(margin, ""));
  return new Fragment(data, lines);
}
