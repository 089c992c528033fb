// Finding the expressions in a text, and the names of steps in them.

import { javascriptLanguage } from "../vendor/codemirror.js";

const PATH = /^[A-Za-z_$][\w$]*(\??\.[A-Za-z_$][\w$]*|\[\d+\]|\["[^"\\]*"\])*$/;

export const wrapped = (source) => `\${{ ${source} }}`;
export const isPath = (source) => PATH.test(source) && !/^(true|false|null)$/.test(source);
export const member = (path, key) =>
  /^[A-Za-z_$][\w$]*$/.test(key) ? `${path}.${key}` : `${path}[${JSON.stringify(key)}]`;

const parsed = (source) => javascriptLanguage.parser.parse(`(${source}\n)`);

function isSound(source) {
  let sound = true;
  parsed(source).iterate({ enter: (node) => (sound &&= !node.type.isError) });
  return sound;
}

// The [from, to] of each expression's source. One ends at the first `}}` before which it parses.
function spans(text) {
  const found = [];
  for (let from; (from = text.indexOf("${{", found.at(-1)?.[1]) + 3) > 2;) {
    let to = text.indexOf("}}", from);
    const first = to;
    while (to >= 0 && !isSound(text.slice(from, to))) to = text.indexOf("}}", to + 1);
    if (first < 0) break;
    found.push([from, to < 0 ? first : to]);
  }
  return found;
}

// The source of a value that is one expression and nothing else, or undefined.
export function wholeExpression(value) {
  if (typeof value !== "string" || !/^\$\{\{.*\}\}$/s.test(value)) return undefined;
  return value.includes("${{", 3) && spans(value).length > 1
    ? undefined
    : value.slice(3, -2).trim();
}

// The offsets at which the text has this member of one of `roots`, as in `nodes.ID` or `nodes["ID"]`.
export function mentions(text, isBare, roots, id) {
  const found = [];
  for (const [from, to] of isBare ? [[0, text.length]] : spans(text)) {
    const read = (node) => text.slice(from + node.from - 1, from + node.to - 1);
    parsed(text.slice(from, to)).iterate({
      enter({ name, node }) {
        if (name !== "MemberExpression" || !roots.includes(read(node.firstChild))) return;
        const key = node.getChild("PropertyName") ?? node.getChild("String");
        const quote = key?.name === "String" ? 1 : 0;
        if (key && read(key).slice(quote, quote ? -1 : undefined) === id) {
          found.push(from + key.from - 1 + quote);
        }
      },
    });
  }
  return found;
}
