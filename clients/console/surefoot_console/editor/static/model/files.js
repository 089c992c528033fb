// The files that script steps name. `files` maps each path, as it is written, to bytes in Base64.
// A `content` is a flow's `text` with its `files`.

import { valueAt } from "../source/values.js";

export const fileAt = (files, path) => valueAt(files, [path]);

export function fromBase64(base64) {
  const binary = atob(base64);
  return new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
}

export function toBase64(bytes) {
  let binary = "";
  for (let at = 0; at < bytes.length; at += 8192)
    binary += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return btoa(binary);
}

// Undefined unless it is UTF-8 text. A byte order mark stays.
export function textOf(base64) {
  try {
    const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
    const text = decoder.decode(fromBase64(base64));
    return text.includes("\0") ? undefined : text;
  } catch {
    return undefined;
  }
}

export const bytesOf = (text) => toBase64(new TextEncoder().encode(text));

const only = (files, paths) =>
  Object.fromEntries(paths.filter((it) => Object.hasOwn(files, it)).map((it) => [it, files[it]]));

export const pathsOf = ({ data: { script } }) =>
  [script?.file, script?.include].flat().filter((path) => typeof path === "string");

export const filesNamed = (tree, files) => only(files, tree.steps.flatMap(pathsOf));

// Those that were added, changed or removed.
export const changedPaths = (old, next) =>
  Object.keys({ ...old, ...next }).filter((path) => fileAt(old, path) !== fileAt(next, path));

export const changedFiles = (base, { files }) => only(files, changedPaths(base.files, files));

export const isSameContent = (one, other) =>
  one.text === other.text && !changedPaths(one.files, other.files).length;
