// Makes random changes to texts, and compares what is read with the help of the text before with
// what is read afresh. Writes how often the earlier tree was used.
import assert from "node:assert";
import { readFileSync } from "node:fs";

const root = "../../../clients/console/surefoot_console/editor/static";
const { Source } = await import(`${root}/source/source.js`);

const { texts, changes } = JSON.parse(readFileSync(0, "utf8"));
const TYPED = [
  "",
  "",
  "x",
  " ",
  "  ",
  "\n",
  "\n\n",
  "- ",
  "-",
  ": ",
  "#",
  "  # a\n",
  "'",
  '"',
  "[",
];
TYPED.push("}", "|\n", "|+\n", ">2\n", "&a ", "*a", "!!str ", "\t", "? ", "---\n", "...\n", "\r");

let state = 1;
const below = (limit) => (state = (state * 48271) % 2147483647) % limit;

function changed(text) {
  const lines = text.split(/(?<=\n)/);
  const [at, size] = [below(lines.length + 1), below(4)];
  if (below(3) === 0) {
    const copied = lines.slice(below(lines.length)).slice(0, below(4));
    return lines.toSpliced(at, size, ...copied).join("");
  }
  const from = below(2) ? below(text.length + 1) : lines.slice(0, at).join("").length;
  return text.slice(0, from) + TYPED[below(TYPED.length)] + text.slice(from + size * below(2));
}

// Where a collection of lines ends, or an empty value stands, is not used.
function described({ root, error }) {
  const range = ({ items, flow, range: [from, to] }) =>
    items && !flow ? from : from < to && [from, to];
  const used = (key, value) => (value?.range ? { ...value, range: range(value) } : value);
  return JSON.stringify({ root, error }, used);
}

let reused = 0;
for (const text of texts) {
  let source = new Source(text);
  for (let count = 0; count < changes; count++) {
    const next = new Source(changed(source.text), source);
    const [got, expected] = [next, new Source(next.text)].map(described);
    assert(got === expected, JSON.stringify([source.text, next.text]));
    if (next.error) continue;
    reused += next.text !== source.text && next.root.items[0] === source.root.items[0];
    source = count % 10 ? next : new Source(text);
  }
}
console.log(reused);
