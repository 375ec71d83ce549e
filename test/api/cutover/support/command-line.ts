import { cpSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, expect } from "vitest";
import { migrate } from "../../../support/cli.ts";
import { startWorld } from "./worlds.ts";

/** The running test's cluster, and the folder in which its commands run. */
export let world, api, cwd;

export const where = (kubeconfig = api.kubeconfig) => ({ cwd, env: { KUBECONFIG: kubeconfig } });
export const run = (...args) => migrate(args, where());
export const attempt = (...args) => run(...args, "--yes", "--no-verify");
export async function succeed(...args) {
  const result = await attempt(...args);
  expect(result.status, result.stderr).toBe(0);
  return result;
}
export const json = async (...args) => JSON.parse((await run(...args, "-o", "json")).stdout);
export const file = (name) => join(cwd, "migration-plan", name);
export const ourWrites = () =>
  api
    .writes()
    .filter(({ userAgent, uri }) => userAgent?.startsWith("migrate/") && !/accessreviews|dryRun=All/.test(uri));

export function workIn(folder: string) {
  cwd = folder;
}

export function workInCopyOf(folder: string) {
  workIn(mkdtempSync(join(api.folder, "work-")));
  cpSync(folder, cwd, { recursive: true });
}

/** Each test of the suite begins on the same cluster, with a `direct` plan of its own that has not been started. */
export function beginWithPlan() {
  let seed, planned;
  beforeAll(async () => {
    world = await startWorld("direct");
    api = world.api;
    planned = cwd = mkdtempSync(join(api.folder, "work-"));
    writeFileSync(join(cwd, "settings.yaml"), "direct: { pods: recreate }\n");
    expect(await run("plan", "--strategy", "direct", "--config", "settings.yaml")).toMatchObject({ status: 0 });
    seed = await world.checkpoint();
  });
  beforeEach(async () => {
    await world.restore(seed);
    workInCopyOf(planned);
  });
  afterAll(() => world?.stop());
}
