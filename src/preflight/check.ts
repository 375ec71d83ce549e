import type { Change } from "../model/changes.ts";
import type { Finding, FindingText } from "../model/findings.ts";
import { type KubeObject, refOf } from "../model/objects/meta.ts";
import type { AddressClaim } from "../model/plan.ts";
import type { PlanningInput } from "../model/planning.ts";
import { finding, type PREFLIGHT_CODES } from "./codes.ts";

export interface CheckInput extends PlanningInput {
  readonly changes: readonly Change[];
  readonly addresses: readonly AddressClaim[];
}

/** Pure. What the input does not show is never held against the cluster. */
export type Check = (input: CheckInput) => Finding[];

/** One finding about the objects, or none when there are none. */
export function about(
  objects: readonly KubeObject[],
  code: keyof typeof PREFLIGHT_CODES,
  text: Omit<FindingText, "objects">,
): Finding[] {
  return objects.length === 0 ? [] : [finding(code, { objects: objects.map(refOf), ...text })];
}

export function drivesOperator({ strategy }: Pick<PlanningInput, "strategy">): boolean {
  return strategy === "offline" || strategy === "live";
}
