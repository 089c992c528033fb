// Applies the editor's own edits to texts. Reads the cases as JSON, and writes the new texts.
import { readFileSync } from "node:fs";

const root = "../../../clients/console/surefoot_console/editor/static";
const edits = await import(`${root}/source/edits.js`);
const steps = await import(`${root}/model/steps.js`);
const { Source } = await import(`${root}/source/source.js`);
const { writeDocument } = await import(`${root}/source/writing.js`);
const { Language } = await import(`${root}/model/language.js`);

const { schema, kinds, cases } = JSON.parse(readFileSync(0, "utf8"));
const language = new Language(
  schema,
  kinds.map((name) => ({ name })),
);
const operations = {
  ...edits,
  move: steps.move,
  rewrite: (source) => new Source(writeDocument(source.data)),
  ...Object.fromEntries(
    ["rename", "renameEntry", "duplicate", "wrapInScope"].map((name) => [
      name,
      (...rest) => steps[name](language, ...rest),
    ]),
  ),
};
const opened = new Map();

function apply([text, ...changes]) {
  if (!opened.has(text)) opened.set(text, new Source(text));
  let source = opened.get(text);
  for (const [name, ...rest] of changes) {
    try {
      source = edits.withoutIdleAnchors(source, operations[name](source, ...rest));
    } catch (error) {
      throw new Error(`${JSON.stringify([name, ...rest])} on\n${source.text}`, { cause: error });
    }
  }
  return source.text;
}

console.log(JSON.stringify(cases.map(apply)));
