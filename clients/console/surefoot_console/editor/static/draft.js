// Keeps the text on the server as it changes. Until the server has it, this tab's storage does.

import { call, coalesced, orMissing } from "./server.js";
import { Source } from "./source/source.js";
import { writeDocument } from "./source/writing.js";

const SAVE_AFTER = 400;

// A published version: its number, text and script files. 0 asks for the latest.
export async function published(name, version) {
  const found = await call("GetFlowSource", { name, version }).catch(orMissing);
  const text = found?.generated ? writeDocument(new Source(found.source).data) : found?.source;
  return found && { version: found.version, text, files: found.files };
}

const unpublished = (name) => ({ version: 0, text: writeDocument({ name, steps: [] }), files: {} });

// It sends the event `state` when `isSaved` or `refusal` changes.
export class Draft extends EventTarget {
  refusal = null;
  #editor;
  #save = coalesced(SAVE_AFTER, () => this.#send());

  static async open(name) {
    const { working_copy: copy } = await call("GetWorkingCopy", { name });
    const unsent = JSON.parse(sessionStorage.getItem(`draft ${name}`));
    const start = unsent ?? copy;
    const isNew = start?.base_version === 0;
    const base = (!isNew && (await published(name, start?.base_version ?? 0))) || unpublished(name);
    return Object.assign(new Draft(), {
      name,
      base,
      text: start?.source ?? base.text,
      revision: start?.revision ?? "",
      isSaved: !unsent,
    });
  }

  get files() {
    return this.base.files;
  }

  get hasChanges() {
    return this.text !== this.base.text;
  }

  follow(editor) {
    this.#editor = editor;
    editor.on("changed", () => editor.source.text !== this.text && this.#changed());
    addEventListener("pagehide", () => this.#stash());
    addEventListener("beforeunload", (event) => this.refusal && event.preventDefault());
    if (!this.isSaved) this.#changed();
  }

  // Goes on from a published version, with this text.
  rebase(base, text) {
    this.base = base;
    this.#editor.setText(text);
    return this.#changed();
  }

  async discard() {
    const latest = (await published(this.name, 0)) ?? unpublished(this.name);
    this.rebase(latest, latest.text);
  }

  // Settles a save that met one from another tab.
  async resolve(keepsOwn) {
    const { working_copy: copy } = await call("GetWorkingCopy", { name: this.name });
    this.revision = copy?.revision ?? "";
    if (keepsOwn || !copy) return this.#changed();
    const base = copy.base_version
      ? await published(this.name, copy.base_version)
      : unpublished(this.name);
    return this.rebase(base, copy.source);
  }

  #changed() {
    this.text = this.#editor.source.text;
    this.#report(false, this.refusal);
    return this.#save();
  }

  #request() {
    return {
      name: this.name,
      source: this.text,
      base_version: this.base.version,
      revision: this.revision,
    };
  }

  #stash() {
    if (this.isSaved) sessionStorage.removeItem(`draft ${this.name}`);
    else sessionStorage.setItem(`draft ${this.name}`, JSON.stringify(this.#request()));
  }

  async #send() {
    const { text, base } = this;
    try {
      const saved = await call("SaveWorkingCopy", {
        ...this.#request(),
        discard: !this.hasChanges,
      });
      this.revision = saved.revision;
      this.#report(text === this.text && base === this.base, null);
    } catch (error) {
      this.#report(false, error);
      if (error.isPassing) throw error;
    }
  }

  #report(isSaved, refusal) {
    Object.assign(this, { isSaved, refusal });
    if (isSaved) this.#stash();
    this.dispatchEvent(new Event("state"));
  }
}
