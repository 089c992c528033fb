// The bar above the editor: how the draft stands, its problems, undo and redo, and the download.

import { fromBase64 } from "../model/files.js";
import { call } from "../server.js";
import { ask, choose } from "./dialogs.js";
import { byId, capitalized, count, fill, h, icon, notify, reporting, status } from "./dom.js";

export class Toolbar {
  constructor(editor, draft, panel, yaml) {
    Object.assign(this, { editor, draft, panel, yaml });
    editor.on("changed", () => this.#showHistory());
    editor.on("checked", () => this.#showProblems());
    draft.addEventListener("state", () => this.#showDraft());
    byId("undo").onclick = () => editor.undo();
    byId("redo").onclick = () => editor.redo();
    byId("download").onclick = reporting(() => this.#download());
    byId("discard").onclick = () => this.#discard();
    byId("show-yaml").onclick = () => yaml.show(!yaml.isOpen);
    byId("problems").onclick = () => this.#listProblems();
    addEventListener("keydown", (event) => this.#onKey(event), { capture: true });
    this.#showHistory();
    this.#showDraft();
    if (editor.source.error) yaml.show(true);
  }

  #onKey(event) {
    const key = (event.ctrlKey || event.metaKey) && !event.altKey && event.key.toLowerCase();
    if (!["z", "y"].includes(key) || document.querySelector("dialog[open]")) return;
    event.preventDefault();
    if (key === "z" && !event.shiftKey) this.editor.undo();
    else this.editor.redo();
  }

  #showHistory() {
    const { past, future, source } = this.editor;
    byId("undo").disabled = !past.length;
    byId("redo").disabled = !future.length;
    notify("yaml", source.error && "The canvas waits until the YAML can be read.");
  }

  #showDraft() {
    const { base, hasChanges, isSaved, refusal, name } = this.draft;
    const saving = refusal ? "not saved" : isSaved ? "saved" : "saving…";
    const from = base.version ? `Draft from v${base.version}` : "New draft";
    const idle = base.version ? `v${base.version}, no changes` : "New flow";
    byId("saved").textContent = hasChanges || refusal ? `${from}, ${saving}` : idle;
    byId("discard").disabled = !hasChanges;
    if (base.version) byId("flow-link").href = `/flows/${encodeURIComponent(name)}`;
    if (refusal === this.refusal) return;
    this.refusal = refusal;
    const choice = (words, keepsOwn) =>
      h("button.small", { onclick: () => this.draft.resolve(keepsOwn) }, words);
    const stale = [
      "This draft was changed in another tab.",
      choice("Keep this one", true),
      choice("Load the other", false),
    ];
    const reason =
      refusal &&
      `Not saved: ${refusal.message}. ${refusal.problems[0].hint ?? "It is tried again."}`;
    notify("save", refusal?.code === "stale_working_copy" ? stale : reason);
  }

  #showProblems() {
    const { problems } = this.editor.check;
    const errors = problems.filter(({ code }) => code !== "warning").length;
    const shown = errors
      ? status("failed", count(errors, "problem"))
      : problems.length
        ? status("failed_continued", count(problems.length, "warning"))
        : status("success", "No problems");
    fill(byId("problems"), shown).disabled = !problems.length;
  }

  async #listProblems() {
    const options = this.editor.check.problems.map((problem) => ({
      problem,
      name: capitalized(problem.message.replaceAll("`", "")),
      detail: [problem.step, problem.line && `line ${problem.line}`, problem.code]
        .filter(Boolean)
        .join(" · "),
      icon: icon("warning"),
    }));
    const { problem } = await choose(byId("problems"), "Go to a problem", [
      { title: "Problems", options },
    ]);
    if (problem.pointer && !this.editor.source.error) this.panel.reveal(problem);
    else this.yaml.show(true, problem.line || 1);
  }

  // A flow with script files comes as an archive.
  async #download() {
    const { text, files } = this.editor.content;
    let [name, body] = [`${this.draft.name}.${this.editor.source.isJson ? "json" : "yaml"}`, text];
    if (Object.keys(files).length) {
      const { zip } = await call("archive", { name, text, files });
      [name, body] = [`${this.draft.name}.zip`, fromBase64(zip)];
    }
    const href = URL.createObjectURL(new Blob([body], { type: "application/octet-stream" }));
    h("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  }

  #discard() {
    const words =
      "The editor goes back to the latest published version. Undo brings the text back until you leave.";
    ask("Discard the draft?", h("p", {}, words), { Discard: () => this.draft.discard() });
  }
}
