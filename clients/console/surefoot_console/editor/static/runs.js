// The run that is being tried, and what each step gave when it last succeeded.

import { loopsAround } from "./model/tree.js";
import { call, pause } from "./server.js";

const POLL_EVERY = 400;
const GAVE_OUTPUT = ["success", "cached", "stopped_flow"];

export class Runs {
  // The run that is painted on the canvas, if any.
  shown = null;
  // The flow's recent runs, newest first. One that tried a single step has its path as `only`.
  recent = [];
  #editor;
  #outputs = new Map();

  constructor(editor, name) {
    this.#editor = editor;
    // Without them the editor only has fewer suggestions.
    this.loaded = this.#fetch({ flow: name }).then(
      (runs) => this.recent.push(...runs),
      () => {},
    );
  }

  #fetch(which) {
    const ids = (step) =>
      loopsAround(step)
        .map(({ id }) => id)
        .reverse();
    const steps = this.#editor.tree.steps.filter(({ id }) => id);
    return call("results", {
      flow: "",
      ...which,
      loops: Object.fromEntries(steps.map((it) => [it.id, ids(it)])),
    });
  }

  async follow(id) {
    this.#show({ id, status: "queued", words: "Starting", steps: {} });
    while (this.shown?.id === id && !this.shown.ended) {
      try {
        const [run] = await this.#fetch({ run_id: id });
        this.recent = [run, ...this.recent.filter((other) => other.id !== id)];
        if (this.shown?.id === id) this.#show(this.recent[0]);
      } catch (error) {
        if (!error.isPassing) throw error;
      }
      await pause(POLL_EVERY);
    }
  }

  clear() {
    this.#show(null);
  }

  #show(run) {
    this.shown = run;
    this.#editor.emit("ran");
  }

  // What became of a step in the painted run, or else in the last that reached it.
  lastResult(id) {
    return [this.shown, ...this.recent].map((run) => resultIn(run, id)).find(Boolean);
  }

  // A promise of `{json, is_cut, sample}`, or of nothing.
  async output(result) {
    if (!result) return undefined;
    const { run_id, path, status } = result;
    const key = JSON.stringify([run_id, path, status]);
    if (!this.#outputs.has(key))
      this.#outputs.set(key, (await call("outputs", [{ run_id, path }]))[0]);
    return this.#outputs.get(key);
  }

  async sample(id) {
    await this.loaded;
    const result = this.recent
      .map((run) => resultIn(run, id))
      .find((it) => GAVE_OUTPUT.includes(it?.status));
    return (await this.output(result).catch(() => undefined))?.sample;
  }
}

export const resultIn = (run, id) =>
  run && Object.hasOwn(run.steps, id) ? run.steps[id] : undefined;
