// A script's code, which is in the flow or in a file beside it, and the files that it includes.

import { bytesOf, fileAt, filesNamed, pathsOf, textOf, toBase64 } from "../model/files.js";
import { EditError, insert, remove, set } from "../source/edits.js";
import { isObject, valueAt } from "../source/values.js";
import { codeField } from "./code.js";
import { addButton, count, h, notify, segments, sharedWith, tool, worded } from "./dom.js";

const MOST_BYTES = 4 * 2 ** 20;

export function scriptFields(form, step, slot) {
  const { editor, language } = form;
  const shape = language.shapes(language.step.properties.script).find((it) => it.properties);
  const written = Object.keys(isObject(slot.value) ? slot.value : {});
  // Where both are written, the code counts and the file is only its name.
  const isInFile = written.includes("file") && !written.includes("code");
  const codeSlot = isObject(slot.value) ? slot.child("code") : slot;
  const places = [
    { name: "In the flow", checked: !isInFile, onchange: () => moveToFlow(editor, slot) },
    { name: "In a file", checked: isInFile, onchange: () => moveToFile(editor, slot, codeSlot) },
  ];
  const help = language.step.properties.script.description;
  const code = isInFile
    ? fileField(form, slot.child("file"), { label: "File", help, scriptSlot: slot })
    : form.field(codeSlot, shape.properties.code, { label: "Script", help });
  const others = written.filter((key) => !["code", "include", isInFile && "file"].includes(key));
  const hide = Object.keys(shape.properties).filter((key) => !others.includes(key));
  return [
    segments("Where the code is", places),
    code,
    included(form, slot),
    others.length && form.members(slot, shape, { hide }),
  ];
}

function freePath(editor, stem) {
  const taken = filesNamed(editor.tree, editor.files);
  let path = `${stem}.py`;
  for (let number = 2; Object.hasOwn(taken, path); number++) path = `${stem}${number}.py`;
  return path;
}

function moveToFile(editor, slot, codeSlot) {
  const path = freePath(editor, editor.selected.id || "script");
  const edit = (source) =>
    slot === codeSlot
      ? set(source, slot.path, { file: path })
      : remove(set(source, [...slot.path, "file"], path, ["file"]), codeSlot.path);
  const files = { ...editor.files, [path]: bytesOf(String(codeSlot.value ?? "")) };
  editor.apply(edit, { files });
}

function moveToFlow(editor, slot) {
  const { file, ...rest } = slot.value;
  editor.apply((source) => {
    const text = textOf(fileAt(editor.files, file) ?? "");
    if (text === undefined) throw new EditError("The file is not UTF-8 text.");
    const code = text.replace(/^\ufeff/, "").replaceAll("\r\n", "\n");
    if (!Object.keys(rest).length) return set(source, slot.path, code);
    return remove(set(source, [...slot.path, "code"], code, ["code"]), [...slot.path, "file"]);
  });
}

function included(form, scriptSlot) {
  const { editor } = form;
  const slot = scriptSlot.child("include");
  const paths = Array.isArray(slot.value) ? slot.value : [];
  const entry = (path, at) => {
    const label = `Included file ${at + 1}`;
    const drop = () => (paths.length === 1 ? slot : slot.child(at)).write(undefined);
    const tools = tool("close", `Remove included file ${at + 1}`, drop);
    const isInFlow = valueAt(scriptSlot.value, ["files", path]) !== undefined;
    return h("div.entry", {}, fileField(form, slot.child(at), { label, tools, isInFlow }));
  };
  const add = () => {
    const [path, inner, { value }] = [
      freePath(editor, "helper"),
      slot.child(paths.length),
      scriptSlot,
    ];
    const edit = (source) =>
      isObject(value)
        ? insert(source, inner.path, path)
        : set(source, scriptSlot.path, { code: value ?? "", include: [path] });
    form.memory.focus = inner.pointer;
    editor.apply(edit, { files: { ...editor.files, [path]: "" } });
  };
  const offer = h("div.offers", {}, addButton("Include a file", add));
  return h("div.members", {}, paths.map(entry), offer);
}

// A path, and the content of the file there. The problems of `scriptSlot` are about that content.
function fileField(form, slot, { label, help, tools, scriptSlot, isInFlow }) {
  const { editor } = form;
  const path = () => String(slot.value ?? "");
  let content = contentField(editor, slot, path, label);
  const input = h("input", { value: path(), "aria-label": label, spellcheck: "false" });
  // The content goes with a new name. The name of a file that is there already picks that file.
  let before;
  input.onfocus = () => (before = { files: editor.files, bytes: fileAt(editor.files, path()) });
  input.oninput = () => {
    const shown = fileAt(editor.files, path());
    const files = { [input.value]: before.bytes ?? "", ...before.files };
    editor.apply((source) => set(source, slot.path, input.value), { files, typing: slot });
    if (fileAt(editor.files, path()) === shown) return;
    content.view?.destroy();
    content.replaceWith((content = contentField(editor, slot, path, label)));
  };
  const chooser = h("input", { type: "file", hidden: true });
  chooser.onchange = async () => {
    const [file] = chooser.files;
    if (file.size > MOST_BYTES)
      return notify("edit", `${file.name} is above the limit of 4 MiB.`, { passing: true });
    return editor.setFile(path(), toBase64(new Uint8Array(await file.arrayBuffer())));
  };
  const others = editor.tree.steps.filter((it) => it !== form.step && pathsOf(it).includes(path()));
  const upload = tool("editor-upload", `${label}: upload its content`, () => chooser.click());
  return h(
    "div.form-field",
    { "data-pointer": slot.pointer },
    h("div.field-head", {}, h("span", {}, label), !isInFlow && upload, tools),
    h("div.control.file", {}, input, !isInFlow && [content, chooser]),
    sharedWith(
      others.map(({ id }) => id),
      "through this file",
    ),
    help && h("small", {}, worded(help)),
    form.problemsOf(slot),
    scriptSlot && form.problemsOf(scriptSlot),
  );
}

// The file keeps its byte order mark and its kind of line break.
function contentField(editor, slot, path, label) {
  const bytes = fileAt(editor.files, path());
  const text = textOf(bytes ?? "");
  if (text === undefined) {
    const size = count(atob(bytes).length, "byte");
    return h("p.aside", {}, `${size}, not UTF-8 text. Upload another file to change it.`);
  }
  const [mark, newline] = [/^\ufeff?/.exec(text)[0], /\r\n?|\n/.exec(text)?.[0] ?? "\n"];
  return codeField({
    language: slot.key === "file" || path().endsWith(".py") ? "python" : "text",
    label: `${label}: content`,
    text: text.slice(mark.length),
    placeholder: bytes === undefined ? "There is no such file yet. Type it, or upload it." : "",
    oninput: (typed) =>
      editor.setFile(path(), bytesOf(mark + typed.replaceAll("\n", newline)), slot),
  });
}
