// Values as YAML text. What any reader of YAML could take for something else is quoted.

import { Fragment, isCollection, isObject } from "./values.js";

const NOT_TEXT = /^(null|true|false|yes|no|on|off|[0-9][0-9_.:-]*([eE][-+]?[0-9]+)?|0[xob]\w+)$/i;
const NEEDS_ESCAPE = /[\0-\x09\x0b-\x1f\x7f-\xa0\u2028\u2029\ufeff\ufffe\uffff]|\p{Cs}/gu;

export const indented = (lines, by) => lines.map((line) => line && " ".repeat(by) + line);

function doubleQuoted(text) {
  const escape = (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(NEEDS_ESCAPE, escape);
}

// `style` has `inFlow` between brackets, `json` in a JSON file, and the `quote` that was there.
function writeText(text, style) {
  const needsEscape = text.includes("\n") || text.search(NEEDS_ESCAPE) >= 0;
  if (style.json || needsEscape) return doubleQuoted(text);
  const isPlain =
    /^[\p{L}\p{N}$/(_]/u.test(text) &&
    !/: | #|[:\s]$/.test(text) &&
    !NOT_TEXT.test(text) &&
    !(style.inFlow && /[,[\]{}:?]/.test(text));
  if (isPlain && !style.quote) return text;
  const isSingle = style.quote === "QUOTE_SINGLE" || /["\\]/.test(text);
  return isSingle ? `'${text.replaceAll("'", "''")}'` : `"${text}"`;
}

// On one line.
export function inline(value, style = {}) {
  if (value instanceof Fragment) return inline(value.data, style);
  if (typeof value === "string") return writeText(value, style);
  const inner = { json: style.json, inFlow: true };
  if (Array.isArray(value)) return `[${value.map((item) => inline(item, inner)).join(", ")}]`;
  if (!isObject(value)) return String(value);
  const pairs = Object.entries(value).map(([k, it]) => `${inline(k, inner)}: ${inline(it, inner)}`);
  return `{${pairs.join(", ")}}`;
}

// What follows a key: `head` on its line, and `body` on further lines that are indented from it.
export function block(value, style = {}) {
  if (typeof value === "string" && (value.includes("\n") || style.literal)) {
    const fits = /^\n*\S/.test(value) && !/\n\s*\n$|\n +$/.test(value) && !style.oneLine;
    if (fits && value.replaceAll("\t", "").search(NEEDS_ESCAPE) < 0) {
      return {
        head: value.endsWith("\n") ? "|" : "|-",
        body: value.replace(/\n$/, "").split("\n"),
      };
    }
  }
  if (!isCollection(value) || !Object.keys(value).length) {
    return { head: inline(value, style), body: [] };
  }
  const body = Array.isArray(value)
    ? value.flatMap((item) => itemLines(item, style))
    : Object.entries(value).flatMap(([key, it]) => pairLines(key, it, style));
  return { head: "", body };
}

export function pairLines(key, value, { oneLine } = {}) {
  const { head, body } = block(value, { oneLine });
  return [`${inline(key)}:${head && ` ${head}`}`, ...indented(body, 2)];
}

export function itemLines(value, { oneLine } = {}) {
  if (value instanceof Fragment) return value.lines ?? itemLines(value.data, { oneLine });
  const { head, body } = block(value, { oneLine });
  if (Array.isArray(value) && !head) return ["-", ...indented(body, 2)];
  return head
    ? [`- ${head}`, ...indented(body, 2)]
    : [`- ${body[0]}`, ...indented(body.slice(1), 2)];
}

export const writeDocument = (data) => `${block(data).body.join("\n")}\n`;
