import { join } from "node:path";
import { assertFormatVersion, UserError } from "../model/errors.ts";
import { EVIDENCE_FORMAT, type Evidence } from "../model/evidence.ts";
import { readIfPresent, writeAtomically } from "../model/files.ts";
import { junitOf } from "./junit.ts";

const EVIDENCE_FILE = "verify.json";
const JUNIT_FILE = "verify.junit.xml";

/** What `migrate verify` last found, if it has run with this plan folder. */
export async function readVerification(dir: string): Promise<Evidence | undefined> {
  const path = join(dir, EVIDENCE_FILE);
  const content = await readIfPresent(path);
  if (!content) return undefined;
  let evidence: Evidence;
  try {
    evidence = JSON.parse(content.toString());
  } catch {
    throw new UserError("EVIDENCE_DAMAGED", { summary: `${path} is damaged.`, fix: "Run `migrate verify` again." });
  }
  assertFormatVersion(path, evidence, EVIDENCE_FORMAT);
  return evidence;
}

/** A pass of some layers is no proof of the whole, so it does not replace the record that `finalize` goes by. */
export async function saveVerification(dir: string, evidence: Evidence, whole: boolean): Promise<void> {
  await writeAtomically(join(dir, JUNIT_FILE), junitOf(evidence));
  if (whole || !evidence.ok) await writeAtomically(join(dir, EVIDENCE_FILE), `${JSON.stringify(evidence, null, 2)}\n`);
}
