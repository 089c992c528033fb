// Calls to the server, by way of the console.

const RETRY_AFTER = 2000;
const CHECK_AFTER = 150;

export class Refusal extends Error {
  // One that `isPassing` says nothing of the request, which may be sent again.
  constructor(problems, isPassing = false) {
    super(problems.map(({ message }) => message).join("; "));
    Object.assign(this, { problems, isPassing, code: problems[0]?.code });
  }
}

const passing = (code, message, hint) => new Refusal([{ code, message, hint }], true);

export async function call(name, request = {}) {
  const { key } = document.getElementById("editor").dataset;
  const body = new URLSearchParams({ key, request: JSON.stringify(request) });
  let response, answer;
  try {
    response = await fetch(`/editor/${name}`, { method: "POST", body });
    if (response.headers.get("Content-Type")?.includes("json")) answer = await response.json();
  } catch {
    response = { status: 503 };
  }
  if (answer && response.ok) return answer;
  if (answer) throw new Refusal(answer.problems, response.status === 503);
  if ([401, 403].includes(response.status)) {
    throw passing("signed_out", "you are signed out", "Reload the page. Your changes are kept.");
  }
  if (response.status === 413)
    throw new Refusal([{ message: "the flow is above the limit of 4 MiB" }]);
  throw passing("unavailable", "the server is not answering");
}

// Gives undefined where the server knows no such flow.
export const orMissing = (error) => {
  if (error.code !== "unknown_flow") throw error;
};

export const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Gives a function that asks for `work` to be done soon. It never runs twice at once, and it runs
// again until the server has answered.
export function coalesced(delay, work) {
  let isWanted = false;
  let running;
  async function run() {
    for (let wait = delay; isWanted;) {
      await pause(wait);
      [isWanted, wait] = [false, delay];
      try {
        await work();
      } catch (error) {
        if (!error.isPassing) throw error;
        [isWanted, wait] = [true, RETRY_AFTER];
      }
    }
  }
  return () => {
    isWanted = true;
    return (running ??= run().finally(() => (running = undefined)));
  };
}

export async function check(editor) {
  const { content } = editor;
  const request = { source: content.text, files: content.files };
  const found = await call("CheckFlow", request).catch((error) => {
    if (error.isPassing) throw error;
    return { problems: error.problems, warnings: [], steps: [], settings: [] };
  });
  const outlines = found.steps.length
    ? new Map(found.steps.map((it) => [it.id, it]))
    : editor.check.outlines;
  const result = { ...found, outlines, problems: [...found.problems, ...found.warnings] };
  // Positions in an earlier text would mark the wrong fields.
  if (content === editor.content) {
    editor.check = result;
    editor.emit("checked");
  }
  return result;
}

export function keepChecked(editor) {
  const soon = coalesced(CHECK_AFTER, () => check(editor));
  editor.on("changed", soon);
  soon();
}
