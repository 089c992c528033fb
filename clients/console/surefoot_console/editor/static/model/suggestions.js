// The values that an expression can read at one place, each with a sample if a run has given one.

import { isObject, valueAt } from "../source/values.js";
import { isPath, member, wholeExpression } from "./expressions.js";
import { earlierSteps, lineage, loopsAround } from "./tree.js";

// Steps further back are offered whole, without fetching their output.
const STEPS_WITH_SAMPLES = 25;
const MOST_FIELDS = 150;

const blank = (keys) => Object.fromEntries(keys.map((key) => [key, undefined]));
const keysOf = (value) => Object.keys(isObject(value) ? value : {});

// What is known of a kind's output before any run.
const OUTPUTS = {
  http: () => blank(["status", "headers", "body"]),
  email: () => blank(["message_id", "accepted", "refused"]),
  approval: () => blank(["by", "comment"]),
  sql: (config) => ({
    rows: [blank(selected(config?.query))],
    columns: undefined,
    row_count: undefined,
  }),
};

const COLUMN =
  /(?:^|\.|\sas\s)\s*(?:([\p{L}_][\p{L}\p{N}_]*)|"([^"]+)"|`([^`]+)`|\[([^\]]+)\])\s*$/iu;

// The names in a simple select list. A run gives the true ones.
function selected(query) {
  let text = String(query);
  for (let last; last !== text;) [last, text] = [text, text.replace(/\([^()]*\)|'[^']*'/g, "?")];
  const list = /\bselect\s+(?:distinct\s+)?(.*?)\s+from\b/is.exec(text)?.[1] ?? "";
  return list.split(",").flatMap((column) => COLUMN.exec(column)?.slice(1).find(Boolean) ?? []);
}

function* fields(path, sample) {
  yield { path, sample };
  if (Array.isArray(sample) && isObject(sample[0]))
    yield* [...fields(`${path}[0]`, sample[0])].slice(1);
  for (const key of keysOf(sample)) yield* fields(member(path, key), sample[key]);
}

const listed = (path, sample) => [...fields(path, sample)].slice(0, MOST_FIELDS);

async function outputOf(runs, step) {
  return (await runs.sample(step.id)) ?? OUTPUTS[step.kind]?.(step.data[step.kind]);
}

// A sample of a loop's `item`. The output of a SQL step stands for its rows.
export async function itemOf(editor, runs, loop) {
  let items = valueAt(loop.data, ["loop", "items"]);
  const source = wholeExpression(items);
  if (source !== undefined) {
    const [root, id, output, ...keys] = isPath(source) ? source.match(/[\w$]+/g) : [];
    const step =
      root === "nodes" && output === "output" && editor.tree.steps.find((it) => it.id === id);
    const sample = step ? await outputOf(runs, step) : undefined;
    if (step?.kind === "sql" && ["", "rows"].includes(keys.join())) {
      return isObject(sample?.rows?.[0]) ? sample.rows[0] : blank(sample?.columns ?? []);
    }
    items = valueAt(sample, keys);
  }
  return Array.isArray(items) ? items[0] : undefined;
}

// The names after "sees" in a description from the schema.
export const namesSeen = (description = "") =>
  description.match(/(?<=\b[Ss]ees? .*`)\w+(?=`)/g) ?? [];

// Groups of `{path, sample}`. `sees` has the names that only this field has, such as `result`.
export async function suggestions(editor, runs, step, sees) {
  const { data, tree } = editor;
  const groups = [];
  const add = (title, values) => values.length && groups.push({ title, values });
  const named = (root, keys) => [...new Set(keys)].map((key) => ({ path: member(root, key) }));

  for (const [depth, loop] of loopsAround(step).entries()) {
    const root = depth ? `loops.${loop.id}.` : "";
    const previous = depth || loop.data.loop?.mode === "parallel" ? [] : [{ path: "previous" }];
    const item = listed(`${root}item`, await itemOf(editor, runs, loop));
    add(`Loop ${loop.id}`, [...item, { path: `${root}index` }, ...previous]);
  }
  const blocks = lineage(step).map(({ block }) => block);
  const schemaOf = ({ owner, key }) =>
    (owner ? editor.language.step : editor.language.flow).properties[key];
  const around = blocks.flatMap((block) => namesSeen(schemaOf(block).description));
  if (sees.includes("result") || around.includes("result")) {
    const giver = sees.includes("result") ? step : blocks.find(({ key }) => key === "undo")?.owner;
    add(
      "The result",
      listed("result", giver && giver.kind !== "loop" ? await outputOf(runs, giver) : undefined),
    );
  }
  if (around.includes("need"))
    add("What is needed", named("need", ["kind", "path", "message", "url"]));
  if ([...sees, ...around].includes("error") || blocks.some(({ key }) => key === "on_error")) {
    add("The error", named("error", ["code", "message", "stepId", "attempt", "details"]));
  }
  if (!sees.includes("with"))
    add(
      "This step's inputs",
      keysOf(step?.data.with).map((path) => ({ path })),
    );

  const earlier = earlierSteps(tree, step);
  const samples = await Promise.all(
    earlier.slice(0, STEPS_WITH_SAMPLES).map((it) => outputOf(runs, it)),
  );
  for (const [at, { id }] of earlier.entries())
    add(id, listed(`${member("nodes", id)}.output`, samples[at]));
  add("Inputs", named("inputs", keysOf(data.inputs)));
  add("Variables", named("vars", [data.vars, ...earlier.map((it) => it.data.set)].flatMap(keysOf)));
  add("Secrets", named("secrets", editor.secrets));
  return groups;
}
