import type { PlanningInput } from "../model/planning.ts";
import { contextOf } from "./context.ts";
import type { Mapping } from "./rule.ts";
import { applyRules } from "./rules.ts";

/** The changes that make OVN do what the SDN does today. The findings are not yet merged. */
export function mapCluster(input: PlanningInput): Mapping {
  return applyRules(contextOf(input));
}
