import type { Change } from "../../model/changes.ts";
import { sortedUnique } from "../../model/collections.ts";
import { type Finding, findingsOf } from "../../model/findings.ts";
import { OVN_MULTICAST } from "../../model/names.ts";
import { refOf } from "../../model/objects/meta.ts";
import type { PlanningInput } from "../../model/planning.ts";
import type { StepInfo } from "../../model/steps.ts";
import { duration } from "../../model/text.ts";
import { OPERATOR_CODES } from "./codes.ts";
import { poolEstimates } from "./estimates.ts";

const finding = findingsOf(OPERATOR_CODES);

function timeBetween(steps: readonly StepInfo[], first: string, last: string): string {
  const [from, to] = [first, last].map((wanted) => steps.findIndex(({ id }) => id === wanted));
  return duration(steps.slice(from, (to ?? 0) + 1).reduce((sum, { seconds }) => sum + seconds, 0));
}

export function unknownPools(input: PlanningInput): Finding[] {
  const { canaryPool, maxUnavailable } = input.settings.operator;
  const known = poolEstimates(input).map(({ name }) => name);
  const unknown = [...Object.keys(maxUnavailable), ...(canaryPool ? [canaryPool] : [])].filter(
    (name) => !known.includes(name),
  );
  if (unknown.length === 0) return [];
  return [
    finding("POOL_UNKNOWN", {
      objects: sortedUnique(unknown).map((name) => `MachineConfigPool/${name}`),
      message: "operator.maxUnavailable or operator.canaryPool names a pool that is not in the input.",
      fix: `Correct the name in migrate.yaml. The pools are ${known.join(", ")}.`,
    }),
  ];
}

/** A node's address moves to br-ex in the reboot of step `from`, and keepalived still names the interface that had it. */
export function failoverGap(changes: readonly Change[], steps: readonly StepInfo[], from: string): Finding[] {
  const moved = changes.filter(
    ({ step, object }) =>
      step === "move-workloads" && JSON.stringify(object).includes("OPENSHIFT_HA_NETWORK_INTERFACE"),
  );
  if (moved.length === 0) return [];
  return [
    finding("FAILOVER_GAP", {
      objects: moved.map(({ object }) => refOf(object)),
      message: `From step ${from} on, each node that reboots has its address on br-ex, while ipfailover keeps the old interface until step move-workloads. Once all its nodes have rebooted, a virtual IP is away until then.`,
      details: [`That can be up to ${timeBetween(steps, from, "move-workloads")}, plus any time between steps.`],
      fix: "Keep those steps in one window, or serve the addresses from elsewhere meanwhile.",
    }),
  ];
}

export function liveFeaturesOff(changes: readonly Change[], steps: readonly StepInfo[]): Finding[] {
  const sources = (test: (change: Change) => boolean): string[] =>
    sortedUnique(changes.filter(test).flatMap(({ source }) => source));
  const gaps = [
    {
      objects: sources(({ object }) => object.kind === "EgressIP"),
      message:
        "Egress IPs are off from step release-egress-ips until step apply-egress-ips: traffic leaves from node addresses. The vendor does not support them from start-migration on.",
      details: [
        `Egress IPs: about ${timeBetween(steps, "release-egress-ips", "apply-egress-ips")}, plus any time between steps.`,
      ],
      fix: "Have outside firewalls admit the node addresses for that time, or use the offline strategy.",
    },
    {
      objects: sources(({ object }) => object.metadata.annotations?.[OVN_MULTICAST] === "true"),
      message: "Multicast is off while both plugins run, from step start-migration until step complete-migration.",
      details: [
        `Multicast: about ${timeBetween(steps, "start-migration", "complete-migration")}, plus any time between steps.`,
      ],
      fix: "Move what relies on multicast to unicast for that time, or use the offline strategy.",
    },
  ];
  return gaps.filter(({ objects }) => objects.length > 0).map((gap) => finding("LIVE_FEATURES_OFF", gap));
}
