// What the editor calls things, and what it shows first. A key that is not here still appears,
// under its own name and with the schema's description.

import { capitalized } from "./dom.js";

const LABELS = {
  skip_if: "Skip step if",
  stop_if: "Stop flow if",
  wait_after: "Wait after step",
  retry: "Retry on failure",
  on_error: "Error path",
  cache: "Cache result",
  with: "Step inputs",
  set: "Set variables",
  as: "The flow ends as",
  vars: "Variables",
  sql: "SQL",
  http: "HTTP",
  flow: "Subflow",
  wait_for: "Wait for an event",
};

export const labelOf = (key) =>
  (Object.hasOwn(LABELS, key) && LABELS[key]) ||
  capitalized(
    key.replaceAll("_", " ").replace(/\b(url|json|html|id|api)\b/g, (word) => word.toUpperCase()),
  );

const DEFAULT = / ?\bDefault: ([^.]+)\.$/;

// What a list of choices calls leaving the key out.
export const defaultOf = (description = "") =>
  DEFAULT.exec(description)?.[0].trim().slice(0, -1) ?? "Default";

// The server speaks of the file. In the panel, these name what is on the screen.
const KEYS = [[/`with`/g, "“Step inputs”"]];
const MESSAGES = [
  ...KEYS,
  [/^`\w+` needs (`then`|`steps`)$/, "$1 has no steps"],
  [/^`(steps|scope)` has no steps$/, "it has no steps"],
  [/ must be .*, not ""$/, " is empty"],
];
const HINTS = [
  ...KEYS,
  [/write `mode: while`/, "choose While"],
  [/Add `mode: parallel`/, "Choose Parallel"],
  // These say no more than the field and its help.
  [/^(Add )?`\w+`: .*|^Add one of them\.$/, ""],
];

const reworded = (text, rules) =>
  rules.reduce((words, [pattern, put]) => words.replace(pattern, put), text ?? "");

export function inFormWords(problem) {
  const message = reworded(problem.message, MESSAGES);
  const hint = message.endsWith(" has no steps")
    ? "Press + on the canvas to add one."
    : reworded(problem.hint, HINTS);
  return { ...problem, message, hint };
}

// A description such as "The subject." says no more than the label, and a choice names its default.
export function helpFor(description = "", shape) {
  if (/^The \S+( \S+)?\.$/.test(description)) return "";
  return reworded(shape?.type === "choice" ? description.replace(DEFAULT, "") : description, KEYS);
}

// The captions of the lists of steps that run beside the others.
export const STEP_PATHS = {
  on_error: "on error",
  recovery: "if the outcome is unknown",
  undo: "Undo, if the run fails later",
};
export const FLOW_PATHS = {
  on_error: "If the run fails",
  on_needs_person: "When a person is needed",
};

export const FLOW_CONTROL = ["skip_if", "stop_if", "wait_after"];
export const FIRST_POLICIES = [
  "retry",
  "continue_on_error",
  "on_error",
  "timeout",
  "total_timeout",
  "cache",
];
// These are about a step's data, so they stand with its parameters.
export const DATA_SETTINGS = ["with", "set"];

export const ACTIONS = ["script", "sql", "http", "email", "scrape", "plugin", "transform"];

// The fields that a kind or a setting shows before any is written, where the required ones are too few.
export const SHOWN = {
  sql: (config) => (config.execute === undefined ? ["query"] : []),
  http: () => ["method"],
  email: () => ["to", "subject", "text"],
  scrape: (config) => (config.prompt === undefined ? ["fields"] : []),
  plugin: () => ["config"],
  retry: () => ["extra_attempts", "delay"],
};

export const LOOP_MODES = {
  sequential: ["items"],
  parallel: ["items", "at_once"],
  while: ["stop_when", "max_iterations"],
};

// What a new step or a setting starts as, where the schema's first form is not the usual one.
export const STARTS = {
  script: "def main():\n    return None\n",
  parallel: { first: [], second: [] },
  loop: { steps: [] },
  retry: { extra_attempts: 2, delay: "30s" },
  continue_on_error: true,
  on_error: [],
  cache: "1h",
};

export const PROSE = ["text", "html", "body", "message", "prompt", "description"];
