// Differences between texts, and making one's own changes on top of someone else's.

import { applyPatch, structuredPatch } from "../vendor/diff.js";
import { bytesOf, changedPaths, fileAt, textOf } from "./files.js";

// Past this many changed lines, finding the shortest difference takes too long.
const MOST_CHANGES = 3000;

export const patchOf = (old, next, context) =>
  structuredPatch("", "", old, next, "", "", { context, maxEditLength: MOST_CHANGES });

function mergedText(base, own, theirs) {
  if (own === theirs) return own;
  const patch = patchOf(base, own, 1);
  return (patch && applyPatch(theirs, patch)) || undefined;
}

// The content with both sets of changes, or undefined if they touch the same lines.
export function merged(base, own, theirs) {
  const text = mergedText(base.text, own.text, theirs.text);
  const files = { ...own.files, ...theirs.files };
  for (const path of changedPaths(base.files, own.files)) {
    const versions = [base, own, theirs].map((it) => fileAt(it.files, path));
    const [old, mine, other = old] = versions;
    if (mine === undefined) continue;
    if (other === old || other === mine) files[path] = mine;
    else {
      const texts = versions.map((bytes) => (bytes === undefined ? undefined : textOf(bytes)));
      const both = texts.includes(undefined) ? undefined : mergedText(...texts);
      if (both === undefined) return undefined;
      files[path] = bytesOf(both);
    }
  }
  return text && { text, files };
}
