import type { Change } from "../model/changes.ts";
import type { Finding } from "../model/findings.ts";
import { namespaceOfRef, refOf } from "../model/objects/meta.ts";
import type { AddressClaim, Plan } from "../model/plan.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { allGroups, type DirectedGroup } from "./directions.ts";

/** All that a plan says of one namespace. */
export interface NamespaceEffect {
  readonly name: string;
  readonly flows: DirectedGroup[];
  readonly changes: Change[];
  readonly findings: Finding[];
  readonly addresses: AddressClaim[];
}

export function isAffected({ flows, changes, findings, addresses }: NamespaceEffect): boolean {
  return flows.length + changes.length + addresses.length > 0 || findings.some(({ severity }) => severity !== "info");
}

/** Every namespace, by name. */
export function namespaceEffects(plan: Plan, snapshot: Snapshot): NamespaceEffect[] {
  const effects = new Map<string | undefined, NamespaceEffect>();
  for (const { metadata } of snapshot.objects.Namespace) {
    effects.set(metadata.name, { name: metadata.name, flows: [], changes: [], findings: [], addresses: [] });
  }
  for (const flow of allGroups(plan.flows)) {
    for (const name of flow.group.namespaces) effects.get(name)?.flows.push(flow);
  }
  for (const change of plan.changes) effects.get(namespaceOfRef(refOf(change.object)))?.changes.push(change);
  for (const finding of plan.findings) {
    for (const name of new Set(finding.objects.map(namespaceOfRef))) effects.get(name)?.findings.push(finding);
  }
  for (const claim of plan.addresses) {
    for (const name of claim.namespaces) effects.get(name)?.addresses.push(claim);
  }
  return [...effects.values()];
}
