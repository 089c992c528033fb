// Running the draft, or one step of it.

import { loopsAround } from "../model/tree.js";
import { resultIn } from "../runs.js";
import { Refusal, call, check, newId } from "../server.js";
import { isObject } from "../source/values.js";
import { inline } from "../source/writing.js";
import { ask } from "./dialogs.js";
import { byId, fill, h, problemLine, reporting, status, tool } from "./dom.js";

const MOST_PROBLEMS = 8;
// What was typed for each input the last time.
const typed = new Map();

// Gives the server's findings if the text has no problem. If it has, a dialog lists them.
export async function checkedSound(editor, title) {
  const found = await check(editor);
  const problems = found.problems.filter(({ code }) => code !== "warning");
  const line = (problem) => problemLine(problem, problem.step);
  if (!problems.length) return found;
  return ask(title, h("div.findings", {}, problems.slice(0, MOST_PROBLEMS).map(line)), {});
}

function inputField(name, declared) {
  const { type, description } = declared ?? {};
  const isRequired = declared?.default === undefined;
  const placeholder = isRequired
    ? undefined
    : inline(declared.default, { json: type !== "string" });
  const input = h("input", {
    value: typed.get(name),
    placeholder,
    required: isRequired,
    autocomplete: "off",
  });
  input.oninput = () => typed.set(name, input.value);
  const title = h(
    "span",
    {},
    name ?? "Inputs",
    h("small", {}, `${type ?? "JSON"}${isRequired ? ", required" : ""}`),
  );
  return h("label.field", {}, title, input, description && h("small", {}, description));
}

// As text, so that numbers keep their digits.
function inputsJson(declared) {
  const json = (name) => {
    try {
      JSON.parse(typed.get(name));
    } catch {
      throw new Refusal([
        { message: `\`${name ?? "Inputs"}\` is not JSON`, hint: "Text goes in double quotes." },
      ]);
    }
    return typed.get(name);
  };
  if (!declared) return typed.get(null) ? json(null) : "";
  const member = (name) =>
    `${JSON.stringify(name)}:${declared[name]?.type === "string" ? JSON.stringify(typed.get(name)) : json(name)}`;
  return `{${Object.keys(declared)
    .filter((name) => typed.get(name))
    .map(member)}}`;
}

export async function tryFlow(editor, runs, step) {
  const [{ text, files }, { data }] = [editor.content, editor.source];
  if (!(await checkedSound(editor, "The draft cannot run yet"))) return;
  await runs.loaded;
  const declared = isObject(data.inputs) ? data.inputs : undefined;
  const earlier = step && runs.recent.find((run) => !run.only);
  if (step && !earlier) {
    const words =
      "One step runs with the inputs and outputs of an earlier run, and there is none yet.";
    return ask("Try the whole flow first", h("p", {}, words), {});
  }
  const path =
    step && (resultIn(earlier, step.id)?.path ?? step.id + "[0]".repeat(loopsAround(step).length));
  const fields = declared
    ? Object.entries(declared).map(([name, it]) => inputField(name, it))
    : inputField(null, { type: "a JSON object", default: {} });
  const what = step
    ? `${path} runs with the inputs and outputs of the last run.`
    : "The draft runs without being published.";
  const note = h(
    "p.muted",
    {},
    `${what} Its effects are real: requests and mail are sent, and data is written.`,
  );
  // Sent again after a lost answer, the same request starts no second run.
  const ids = new Map();
  const start = async () => {
    const request = step
      ? { step: path, with_run: earlier.id }
      : { inputs_json: inputsJson(declared) };
    const { flow } = await call("PublishFlow", { source: text, files, draft: true });
    const key = JSON.stringify(request);
    if (!ids.has(key)) ids.set(key, newId());
    const { run } = await call("StartRun", {
      flow: flow.name,
      draft: flow.draft,
      request_id: ids.get(key),
      ...request,
    });
    reporting(() => runs.follow(run.id))();
  };
  return ask(step ? `Try ${step.id}` : "Try the draft", [note, !step && fields], { Run: start });
}

export function showRun(editor, runs) {
  let drawn;
  editor.on("ran", () => {
    const run = runs.shown;
    const content = JSON.stringify([run?.id, run?.status, run?.words]);
    byId("run").hidden = !run;
    if (!run || content === drawn) return;
    drawn = content;
    const cancel = () => call("CancelRun", { run_id: run.id, request_id: newId() });
    fill(
      byId("run"),
      status(run.status, run.words),
      h("a", { href: `/runs/${run.id}`, target: "_blank" }, "Open the run"),
      run.ended
        ? tool("close", "Clear the results", () => runs.clear())
        : h("button.small", { onclick: cancel }, "Cancel the run"),
      run.error && h("p.message.aside", {}, run.error),
    );
  });
}
