import { existsSync, mkdirSync, readdirSync, renameSync, rmdirSync, rmSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rm } from "node:fs/promises";
import { dirname, join, relative, sep } from "node:path";
import { messageOf, systemCode, UserError } from "../model/errors.ts";
import { readIfPresent, writeAtomically } from "../model/files.ts";
import { PLAN_FILE, SETTINGS_FILE } from "./load.ts";

/** Lists the files that the last plan wrote. Nothing else in the folder is ever deleted. */
const INDEX_FILE = ".plan-files";
const STAGING = ".plan-staging-";

async function indexIn(dir: string): Promise<string[] | undefined> {
  const lines = (await readIfPresent(join(dir, INDEX_FILE)))?.toString().split("\n");
  return lines?.filter((path) => path !== "" && !path.split(/[\\/]/).includes(".."));
}

async function filesUnder(root: string, folder = root): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  const nested = await Promise.all(
    entries.map((entry) => {
      const path = join(folder, entry.name);
      return entry.isDirectory() ? filesUnder(root, path) : [relative(root, path).replaceAll(sep, "/")];
    }),
  );
  return nested.flat().sort();
}

async function assertNothingForeign(dir: string, files: readonly string[], index: string[] | undefined): Promise<void> {
  const inTheWay = files.filter((path) => path !== SETTINGS_FILE && existsSync(join(dir, path)));
  if (inTheWay.length === 0 || index) return;
  // A copy of a plan's folder may have lost its hidden files.
  if (/"formatVersion"/.test((await readIfPresent(join(dir, PLAN_FILE)))?.toString() ?? "")) return;
  throw new UserError("FOLDER_IN_USE", {
    summary: `${dir} is not a plan's folder, and the plan would overwrite files in it. Nothing was written.`,
    detail: inTheWay.join("\n"),
    fix: "Give --out a folder of its own.",
  });
}

function removeIfEmpty(folder: string): void {
  if (existsSync(folder) && readdirSync(folder).length === 0) rmdirSync(folder);
}

function removeStale(dir: string, stale: readonly string[]): void {
  const folders = new Set<string>();
  for (const path of stale) {
    rmSync(join(dir, path), { force: true });
    for (let folder = dirname(path); folder !== dirname(folder); folder = dirname(folder)) folders.add(folder);
  }
  const deepestFirst = [...folders].sort().reverse();
  for (const folder of deepestFirst) removeIfEmpty(join(dir, folder));
}

/**
 * plan.json goes first and comes back last, so a crash never leaves a plan beside another plan's report.
 * In between nothing is awaited, so Ctrl-C cannot get in.
 */
async function swapIn(staging: string, dir: string): Promise<void> {
  const files = await filesUnder(staging);
  const index = await indexIn(dir);
  await assertNothingForeign(dir, files, index);
  const fresh = new Set(files);
  const stale = (index ?? []).filter((path) => !fresh.has(path));
  await writeAtomically(join(dir, INDEX_FILE), `${[...files, ...stale].join("\n")}\n`);
  rmSync(join(dir, PLAN_FILE), { force: true });
  removeStale(dir, stale);
  for (const folder of new Set(files.map(dirname))) mkdirSync(join(dir, folder), { recursive: true });
  for (const path of [...files.filter((file) => file !== PLAN_FILE), PLAN_FILE])
    renameSync(join(staging, path), join(dir, path));
  if (stale.length > 0) await writeAtomically(join(dir, INDEX_FILE), `${files.join("\n")}\n`);
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return systemCode(error) === "EPERM";
  }
}

async function removeAbandonedStaging(dir: string): Promise<void> {
  for (const name of await readdir(dir)) {
    const abandoned = name.startsWith(STAGING) && !isRunning(Number.parseInt(name.slice(STAGING.length), 10));
    if (abandoned) await rm(join(dir, name), { recursive: true, force: true });
  }
}

/** Replaces the plan in `dir` by what `write` puts into an empty folder. If that fails, the old plan is untouched. */
export async function replacePlanFolder(dir: string, write: (staging: string) => Promise<void>): Promise<void> {
  let staging: string | undefined;
  let created: string | undefined;
  try {
    created = await mkdir(dir, { recursive: true });
    await removeAbandonedStaging(dir);
    staging = await mkdtemp(join(dir, `${STAGING}${process.pid}-`));
    await write(staging);
    await swapIn(staging, dir);
  } catch (error) {
    const isDiskError =
      error instanceof UserError ? error.code === "WRITE_FAILED" : systemCode(error)?.match(/^E[A-Z]+$/);
    if (!isDiskError) throw error;
    throw new UserError("WRITE_FAILED", {
      summary: `Could not write the plan to ${dir}.`,
      detail: (error instanceof UserError && error.detail) || messageOf(error),
      fix: "Give --out a folder that you can write to, on a disk with free space.",
    });
  } finally {
    if (staging) await rm(staging, { recursive: true, force: true });
    if (created) removeIfEmpty(dir);
  }
}
