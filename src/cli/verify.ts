import { existsSync } from "node:fs";
import { findMigration } from "../cutover/migration.ts";
import { connect } from "../kube/cluster.ts";
import { groupBy } from "../model/collections.ts";
import { EXIT, UserError } from "../model/errors.ts";
import { type Evidence, LAYERS, type Layer } from "../model/evidence.ts";
import { writeAtomically } from "../model/files.ts";
import type { Io } from "../model/io.ts";
import { KINDS } from "../model/kinds.ts";
import { type VerifySettings, verifySettings } from "../model/settings/verify.ts";
import { count } from "../model/text.ts";
import type { Transport } from "../ovsdb/client.ts";
import { dial } from "../ovsdb/sockets.ts";
import { readSettings } from "../plan/settings-file.ts";
import { readSnapshot } from "../snapshot/index.ts";
import { verifyExport } from "../verify/export.ts";
import { junitOf } from "../verify/junit.ts";
import { verifyCluster } from "../verify/run.ts";
import { saveVerification } from "../verify/saved.ts";
import { coverageText, faultLines } from "../verify/summary.ts";
import { interrupted, paint } from "./io.ts";
import { type CommonOptions, DEFAULT_PLAN_DIR, nextCommand, type Outcome, plain } from "./options.ts";

interface VerifyOptions extends CommonOptions {
  readonly plan: string;
  readonly config?: string;
  readonly only?: readonly Layer[];
  readonly from?: readonly string[];
  readonly ovnNb?: readonly string[];
  readonly ovnCa?: string;
  readonly ovnCert?: string;
  readonly ovnKey?: string;
  readonly junit?: string;
}

interface Verified {
  readonly evidence: Evidence;
  readonly next?: string;
}

function databasesOf({ ovnNb, ovnCa: ca, ovnCert: cert, ovnKey: key }: VerifyOptions): (() => Transport)[] | undefined {
  return ovnNb?.map((remote) => () => dial(remote, { ca, cert, key }));
}

async function ofExport(options: VerifyOptions, from: readonly string[], io: Io): Promise<Verified> {
  const databases = databasesOf(options);
  const layers = options.only ?? [databases ? "topology" : "objects"];
  if (layers.includes("connectivity") || (layers.includes("topology") && !databases)) {
    throw new UserError("VERIFY_NEEDS_CLUSTER", {
      summary: "With --from there is no cluster to probe, or to find the OVN database in.",
      fix: "Leave out --from; or name the database with --ovn-nb, and use --only topology or --only objects.",
    });
  }
  return { evidence: await verifyExport(await readSnapshot([...from], io), layers, databases ?? []) };
}

async function settingsIn(path: string): Promise<VerifySettings> {
  const file = await readSettings(path);
  if (file) return file.settings.verify;
  throw new UserError("NO_SETTINGS", { summary: `There is no file ${path}.`, fix: "Correct --config." });
}

async function ofCluster(options: VerifyOptions, io: Io, signal: AbortSignal): Promise<Verified> {
  const given = options.config === undefined ? undefined : await settingsIn(options.config);
  const cluster = (await connect(options)).with({ signal });
  const migration = await findMigration(options.plan, cluster);
  if (!migration && options.plan !== DEFAULT_PLAN_DIR && !existsSync(options.plan)) {
    throw new UserError("NO_PLAN", {
      summary: `There is no folder ${options.plan}.`,
      fix: "Correct --plan, or leave it out to verify without a plan.",
    });
  }
  const { plan, journal } = migration ?? {};
  const rolledBack = journal?.phase === "rolled-back";
  // A plan that was carried out by hand can be verified too.
  if (
    journal?.phase === "applying" &&
    (await cluster.list(KINDS.DaemonSet, { fieldSelector: "metadata.name=ovnkube-node" })).length === 0
  ) {
    throw new UserError("NOT_APPLIED", {
      summary: "The cluster does not run OVN yet, so there is nothing to verify.",
      fix: "Run `migrate apply`.",
      exit: EXIT.failed,
    });
  }
  const possible = LAYERS.filter((layer) => !(rolledBack && layer === "topology"));
  const layers = options.only ?? possible;
  const evidence = await verifyCluster({
    ...{ cluster, io, plan, layers },
    moment: rolledBack ? "rollback" : "after",
    settings: given ?? plan?.settings.verify ?? verifySettings.parse({}),
    changes: await migration?.changes(),
    final: journal?.phase === "finalized",
    baseline: await migration?.memory.get<Evidence>("baseline"),
    skippedNodes: new Set(journal?.skippedNodes),
    databases: databasesOf(options),
  });
  if (!migration)
    return {
      evidence: {
        ...evidence,
        notChecked: [...evidence.notChecked, "The plan's changes and the baseline: no plan was found."],
      },
    };
  const whole = possible.every((layer) => layers.includes(layer));
  await saveVerification(options.plan, evidence, whole);
  return {
    evidence,
    next:
      !evidence.ok || !whole
        ? "verify"
        : journal?.phase === "applied"
          ? "finalize"
          : journal?.phase === "applying"
            ? "apply"
            : "report",
  };
}

function textOf({ ok, checks, brokenBefore, notChecked, coverage, probes }: Evidence): string {
  const indented = (lines: readonly string[]): string => plain(lines.map((line) => `  ${line}`));
  const layers = [...groupBy(checks, ({ layer }) => layer)].flatMap(([layer, own]) => [
    paint("bold", layer),
    ...own
      .filter((check) => check.ok)
      .map(({ subject, message }) => `  ${paint("green", "ok  ")} ${plain([`${subject}: ${message}`])}`),
    ...faultLines(own).map((line) => `  ${paint("red", "FAIL")} ${plain([line])}`),
  ]);
  return [
    ...layers,
    ...(brokenBefore.length > 0
      ? [paint("bold", "broken before the migration"), indented(faultLines(brokenBefore))]
      : []),
    ...(notChecked.length > 0 ? [paint("bold", "not checked"), indented(notChecked)] : []),
    "",
    ...(coverage ? [coverageText(probes.length, coverage)] : []),
    ok
      ? paint("green", "Verification passed.")
      : paint("red", `Verification failed: ${count(checks.filter((check) => !check.ok).length, "fault")}.`),
  ].join("\n");
}

export async function run(options: VerifyOptions, io: Io): Promise<Outcome> {
  // Ctrl-C has to leave time for the probes to be removed. A second one ends the process.
  const stop = new AbortController();
  if (!options.from) process.once("SIGINT", () => stop.abort(interrupted()));
  const { evidence, next } = await (options.from
    ? ofExport(options, options.from, io)
    : ofCluster(options, io, stop.signal));
  if (options.junit) await writeAtomically(options.junit, junitOf(evidence));
  return {
    json: evidence,
    text: textOf(evidence),
    next: next && nextCommand(next, options),
    exit: evidence.ok ? EXIT.done : EXIT.failed,
  };
}
