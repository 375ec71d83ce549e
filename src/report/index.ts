import { join } from "node:path";
import { summarizeFlows } from "../analysis/summary.ts";
import type { Change } from "../model/changes.ts";
import { writeAtomically } from "../model/files.ts";
import { blockersOf, type Finding } from "../model/findings.ts";
import type { Plan } from "../model/plan.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { count, duration, listSome, printable } from "../model/text.ts";
import { differ } from "./diff.ts";

function inert(text: string): string {
  return printable(text)
    .replace(/[\\`*_[\]<>|&~#]/g, "\\$&")
    .replaceAll("\n", " ");
}

function findingLines({ severity, code, message, objects, fix }: Finding): string[] {
  return [`- **${severity} \`${code}\`** ${inert(message)} ${inert(listSome(objects))}`, `  - ${inert(fix)}`];
}

function changeLines(change: Change, diff: string): string[] {
  return [inert(change.reason), "", "```diff", printable(diff).replaceAll("```", "'''"), "```", ""];
}

function markdown(plan: Plan, snapshot: Snapshot): string {
  const diffOf = differ(snapshot);
  const blockers = blockersOf(plan.findings).length;
  const groups = Object.entries(plan.flows).flatMap(([way, like]) =>
    like.map(({ summary }: { summary: string }) => `- ${way}: ${inert(summary)}`),
  );
  return [
    [`# Migration plan for ${inert(plan.cluster.name)}`, "", `Plan \`${plan.id}\`, strategy ${plan.strategy}.`, ""],
    [blockers > 0 ? `**No-go:** ${count(blockers, "blocker")}.` : "**Go:** no blockers.", ""],
    ["## Flows", "", inert(summarizeFlows(plan.flows)), "", ...groups, ""],
    ["## Findings", "", ...plan.findings.flatMap(findingLines), ""],
    ["## Changes", "", ...plan.changes.flatMap((change) => changeLines(change, diffOf(change)))],
    ["## Steps", "", "| Step | Takes | Impact | Undo |", "|---|---|---|---|"],
    plan.steps.map(
      (step) =>
        `| \`${step.id}\` ${inert(step.title)} | ${duration(step.seconds)} | ${inert(step.impact)} | ${inert(step.undo)} |`,
    ),
    [""],
  ]
    .flat()
    .join("\n");
}

export async function writeReports(dir: string, plan: Plan, snapshot: Snapshot): Promise<void> {
  await writeAtomically(join(dir, "report.md"), markdown(plan, snapshot));
}
