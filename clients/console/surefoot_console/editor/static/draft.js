// Keeps the draft on the server as it changes. Until the server has it, this tab's storage does.

import { changedFiles } from "./model/files.js";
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

// A working copy holds only the files that differ from those of its base.
const contentOf = (copy, base) => ({ text: copy.source, files: { ...base.files, ...copy.files } });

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
      content: start ? contentOf(start, base) : base,
      revision: start?.revision ?? "",
      isSaved: !unsent,
    });
  }

  get hasChanges() {
    const { content, base } = this;
    return content.text !== base.text || Object.keys(changedFiles(base, content)).length > 0;
  }

  follow(editor) {
    this.#editor = editor;
    this.content = editor.content;
    editor.on("changed", () => editor.content !== this.content && this.#changed());
    addEventListener("pagehide", () => this.#stash());
    addEventListener("beforeunload", (event) => this.refusal && event.preventDefault());
    if (!this.isSaved) this.#changed();
  }

  // Goes on from a published version, with this text and these files.
  rebase(base, content = base) {
    this.base = base;
    this.#editor.setContent(content);
    return this.#changed();
  }

  async discard() {
    const latest = (await published(this.name, 0)) ?? unpublished(this.name);
    this.rebase(latest);
  }

  // Settles a save that met one from another tab.
  async resolve(keepsOwn) {
    const { working_copy: copy } = await call("GetWorkingCopy", { name: this.name });
    this.revision = copy?.revision ?? "";
    if (keepsOwn || !copy) return this.#changed();
    const base = copy.base_version
      ? await published(this.name, copy.base_version)
      : unpublished(this.name);
    return this.rebase(base, contentOf(copy, base));
  }

  #changed() {
    this.content = this.#editor.content;
    this.#report(false, this.refusal);
    return this.#save();
  }

  #request() {
    return {
      name: this.name,
      source: this.content.text,
      files: changedFiles(this.base, this.content),
      base_version: this.base.version,
      revision: this.revision,
    };
  }

  #stash() {
    if (this.isSaved) sessionStorage.removeItem(`draft ${this.name}`);
    else sessionStorage.setItem(`draft ${this.name}`, JSON.stringify(this.#request()));
  }

  async #send() {
    const { content, base } = this;
    try {
      const saved = await call("SaveWorkingCopy", {
        ...this.#request(),
        discard: !this.hasChanges,
      });
      this.revision = saved.revision;
      this.#report(content === this.content && base === this.base, null);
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
