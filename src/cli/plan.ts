import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { hasBegun } from "../cutover/state/journal.ts";
import { connect } from "../kube/cluster.ts";
import { EXIT, UserError } from "../model/errors.ts";
import { blockersOf } from "../model/findings.ts";
import type { Io } from "../model/io.ts";
import type { Plan } from "../model/plan.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { shellWord } from "../model/text.ts";
import { mistakenAnswers, mistakenCodes } from "../plan/decisions.ts";
import { SETTINGS_FILE, SNAPSHOT_FILE } from "../plan/load.ts";
import { makePlan } from "../plan/make.ts";
import { withObservedFiles } from "../plan/observed/files.ts";
import { savePlan, saveSettings } from "../plan/save.ts";
import { amended } from "../plan/settings-edit.ts";
import type { SettingsFile } from "../plan/settings-file.ts";
import { writeReports } from "../report/index.ts";
import { readSnapshot, takeSnapshot } from "../snapshot/index.ts";
import { ALL_CODES } from "./catalogue.ts";
import { collectGarbage, whileHeapFills } from "./heap.ts";
import { type CommonOptions, DEFAULT_PLAN_DIR, nextCommand, type Outcome } from "./options.ts";
import { withPodsSetting } from "./plan-pods.ts";
import { askQuestions, openQuestions } from "./plan-questions.ts";
import { gatherSettings, type SettingsOptions } from "./plan-settings.ts";
import { planSummary } from "./plan-summary.ts";
import { withNodesRead } from "./read-nodes.ts";

interface Options extends CommonOptions, SettingsOptions {
  readonly from?: readonly string[];
  readonly readNodes?: boolean;
  readonly observed?: readonly string[];
  readonly yes?: boolean;
}

interface Draft {
  readonly file: SettingsFile;
  readonly plan: Plan;
}

async function assertNotBegun(options: Options): Promise<void> {
  if (!(await hasBegun(options.out))) return;
  throw new UserError("MIGRATION_BEGUN", {
    summary: `The migration in ${options.out} has begun, and a rollback needs its plan. Nothing was written.`,
    fix: `\`${nextCommand("status", { ...options, plan: options.out })}\` says where it stands. For a new plan, give --out another folder.`,
    exit: EXIT.refused,
  });
}

async function readInput(options: Options, { settings }: SettingsFile, io: Io): Promise<Snapshot> {
  const reading = { annotation: settings.notes?.owner };
  if (options.from) return readSnapshot(options.from, io, reading);
  const cluster = await connect(options);
  const snapshot = await takeSnapshot(cluster, io, undefined, reading);
  return options.readNodes ? withNodesRead(snapshot, cluster, io, settings.verify) : snapshot;
}

/** The file is looked for beside the settings that name it, then in the working folder. */
async function readTarget({ place, settings }: SettingsFile, io: Io): Promise<Snapshot | undefined> {
  const { target } = settings.export;
  if (target === undefined) return undefined;
  const beside = resolve(dirname(place), target);
  return readSnapshot([existsSync(beside) ? beside : target], io);
}

/** An answer can raise a new question, so it plans again until nothing new is asked. */
async function consult(first: Draft, draftOf: (file: SettingsFile) => Draft, dir: string, io: Io): Promise<Draft> {
  const asked = new Set<string>();
  for (let draft = first; ; ) {
    const open = openQuestions(draft.plan.findings).filter(({ question }) => !asked.has(question.key));
    let { file } = draft;
    await askQuestions(open, io, async (answers) => {
      file = amended(file, { answers: { ...file.settings.answers, ...answers } });
      for (const notice of await saveSettings(dir, file)) io.warn(notice);
    });
    if (file === draft.file) return draft;
    for (const { question } of open) asked.add(question.key);
    draft = draftOf(file);
  }
}

function nextAfter(plan: Plan, options: Options): string {
  const { out, from } = options;
  if (blockersOf(plan.findings).length > 0) {
    const inputs = from?.map((path) => shellWord(path === "-" ? join(out, SNAPSHOT_FILE) : path)).join(" ");
    const source = inputs ? ` --from ${inputs}` : options.readNodes ? " --read-nodes" : "";
    const words = `plan${source}${out === DEFAULT_PLAN_DIR ? "" : ` --out ${shellWord(out)}`}`;
    return `deal with the blockers (settings and answers go in ${join(out, SETTINGS_FILE)}), then ${nextCommand(words, options)}`;
  }
  if (plan.strategy === "export") return `follow ${join(out, "export", "README.md")} on the new cluster`;
  return `have the report reviewed, then ${nextCommand("apply --dry-run", { ...options, plan: out })}`;
}

export async function run(options: Options, io: Io): Promise<Outcome> {
  if (options.from?.includes("-") && options.observed?.includes("-"))
    throw new UserError("USAGE", {
      summary: "--from and --observed cannot both read standard input.",
      fix: "Give one of them a file.",
    });
  await assertNotBegun(options);
  const gathered = await gatherSettings(options, io);
  gathered.refuse((decisions) => mistakenCodes(decisions, ALL_CODES));
  const read = await whileHeapFills(() => readInput(options, gathered.file, io));
  const snapshot = await withObservedFiles(read, options, io);
  const target = await readTarget(gathered.file, io);

  io.progress("Working out the changes and the flows");
  const draftOf = (file: SettingsFile): Draft => ({ file, plan: makePlan(snapshot, file.settings, target) });
  const first = draftOf(await withPodsSetting(gathered.file, snapshot, options.out));
  gathered.refuse((decisions) => mistakenAnswers(decisions, first.plan.findings));
  const { plan, file } = io.interactive && !options.yes ? await consult(first, draftOf, options.out, io) : first;

  io.progress(`Writing ${options.out}`);
  collectGarbage();
  // Reading and asking take time, in which someone may have started to apply the old plan.
  await assertNotBegun(options);
  const notices = await savePlan(options.out, { plan, snapshot, target, settings: file }, writeReports);
  for (const notice of notices) io.warn(notice);
  return {
    json: plan,
    text: planSummary(plan, options.out),
    next: nextAfter(plan, options),
    exit: blockersOf(plan.findings).length > 0 ? EXIT.refused : EXIT.done,
  };
}
