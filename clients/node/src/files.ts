/** Writes a file that is either whole or absent. */

import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { open, rename, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";

/**
 * Has `write` fill an empty file that only its owner can read, and names it `path` once it is on
 * disk. Returns its size. Throws EEXIST rather than replace a file.
 */
export async function newPrivateFile(
  path: string,
  write: (draft: string) => Promise<void>,
): Promise<number> {
  if (existsSync(path)) {
    throw Object.assign(new Error(`${path} already exists`), { code: "EEXIST", path });
  }
  const draft = join(dirname(path), `.surefoot-${randomUUID()}.part`);
  try {
    await create(draft);
    await write(draft);
    await sync(draft);
    await create(path); // A rename alone would replace a file made in the meantime.
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
  await sync(dirname(path));
  return (await stat(path)).size;
}

function create(path: string): Promise<void> {
  return writeFile(path, "", { flag: "wx", mode: 0o600 });
}

async function sync(path: string): Promise<void> {
  const file = await open(path);
  await file.sync().finally(() => file.close());
}
