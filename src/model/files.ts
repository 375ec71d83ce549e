import { randomBytes } from "node:crypto";
import { type FileHandle, mkdir, open, readFile, rename, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { messageOf, systemCode, UserError } from "./errors.ts";

export type FileContent = string | Uint8Array | Iterable<string | Uint8Array>;

/** Makes each chunk while the one before it is being written. */
async function writeChunks(file: FileHandle, chunks: Iterable<string | Uint8Array>): Promise<void> {
  let writing: Promise<void> | undefined;
  try {
    for (const chunk of chunks) {
      await writing;
      writing = file.writeFile(chunk);
    }
  } finally {
    await writing;
  }
}

/** After a crash at any instant the path holds either the old content or the new, whole. */
export async function writeAtomically(path: string, content: FileContent, mode = 0o644): Promise<void> {
  const folder = dirname(path);
  const temporary = join(folder, `.${basename(path)}.${randomBytes(4).toString("hex")}.tmp`);
  try {
    await mkdir(folder, { recursive: true });
    const file = await open(temporary, "wx", mode);
    try {
      await writeChunks(file, typeof content === "string" || content instanceof Uint8Array ? [content] : content);
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(temporary, path);
    const directory = await open(folder, "r");
    // Makes the rename durable. Some file systems cannot sync a folder.
    await directory.sync().catch(() => undefined);
    await directory.close();
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => undefined);
    throw writeFailed(path, error);
  }
}

/** The error to show for a system error in writing; any other is given back as it is. */
export function writeFailed(path: string, error: unknown): unknown {
  if (error instanceof UserError || !systemCode(error)) return error;
  const full = systemCode(error) === "ENOSPC";
  return new UserError("WRITE_FAILED", {
    summary: `Could not write ${path}. It is as it was.`,
    detail: messageOf(error),
    fix: full ? "Free some disk space and run the command again." : "Choose a place that you can write to.",
  });
}

export async function readIfPresent(path: string): Promise<Buffer | undefined> {
  try {
    return await readFile(path);
  } catch (error) {
    if (systemCode(error) === "ENOENT" || systemCode(error) === "ENOTDIR") return undefined;
    throw new UserError("READ_FAILED", {
      summary: `Could not read ${path}.`,
      detail: messageOf(error),
      fix: "Check the path and its permissions.",
    });
  }
}
