import type { Change } from "./changes.ts";
import type { ClusterFacts } from "./facts.ts";
import type { Finding } from "./findings.ts";
import type { Flows } from "./flows.ts";
import type { StrategyName, TargetNetwork } from "./planning.ts";
import type { Settings } from "./settings.ts";
import type { StepInfo } from "./steps.ts";

export interface Topology {
  readonly switches: readonly { readonly name: string; readonly subnet?: string }[];
  readonly routers: readonly { readonly name: string }[];
}

/** plan.json. */
export interface Plan {
  readonly formatVersion: number;
  /** A hash of what a reviewer approves. */
  readonly id: string;
  readonly toolVersion: string;
  readonly cluster: ClusterFacts;
  readonly strategy: StrategyName;
  readonly network: TargetNetwork;
  readonly settings: Settings;
  readonly findings: readonly Finding[];
  readonly changes: readonly Change[];
  readonly steps: readonly StepInfo[];
  readonly topology: Topology;
  readonly flows: Flows;
  /** What the operator's own conversion would have done to the flows. */
  readonly stockFlows: Flows;
  /** What no object shows. The user confirms it with the first disruptive step. */
  readonly checklist: readonly string[];
}
