import { join } from "node:path";
import { writeAtomically } from "../model/files.ts";
import type { Plan } from "../model/plan.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { writeReports } from "../report/index.ts";
import { writeSnapshot } from "../snapshot/index.ts";
import { replacePlanFolder } from "./folder.ts";
import { PLAN_FILE, SETTINGS_FILE, SNAPSHOT_FILE } from "./load.ts";
import { manifestFiles } from "./manifests.ts";
import { amended, newSettings } from "./settings-file.ts";

export interface PlanFolder {
  readonly plan: Plan;
  readonly snapshot: Snapshot;
  /** migrate.yaml as the user wrote it. Default: written from the plan's settings. */
  readonly settingsText?: string;
}

/** Writes the whole folder, reports included. The caller has made sure that no migration has begun in it. */
export async function savePlan(dir: string, { plan, snapshot, settingsText }: PlanFolder): Promise<void> {
  const settings = settingsText ?? amended(newSettings(SETTINGS_FILE), plan.settings).text;
  await replacePlanFolder(dir, async (staging) => {
    await writeAtomically(join(staging, PLAN_FILE), `${JSON.stringify(plan, null, 2)}\n`);
    await writeAtomically(join(staging, SETTINGS_FILE), settings);
    await writeSnapshot(join(staging, SNAPSHOT_FILE), snapshot);
    for (const [path, text] of manifestFiles(plan)) await writeAtomically(join(staging, path), text);
    await writeReports(staging, plan, snapshot);
  });
}
