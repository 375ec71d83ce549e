import { writeAtomically } from "../model/files.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { snapshotText } from "./saved.ts";

export function writeSnapshot(path: string, snapshot: Snapshot): Promise<void> {
  return writeAtomically(path, snapshotText(snapshot));
}
