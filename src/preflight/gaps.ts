import { KINDS, type Kind } from "../model/kinds.ts";
import { nodeIp } from "../model/objects/core.ts";
import { groupOf } from "../model/objects/meta.ts";
import type { PlanningInput } from "../model/planning.ts";
import { count } from "../model/text.ts";
import { drivesOperator } from "./check.ts";

/** Something that the input does not show, and what therefore went unchecked. */
export interface Gap {
  /** Those that `collectCommand` can be asked for. */
  readonly kinds: readonly Kind[];
  readonly text: string;
}

interface Topic {
  readonly kinds: readonly Kind[];
  readonly unchecked: string;
  readonly matters?: (input: PlanningInput) => boolean;
}

const inPlace = ({ strategy }: PlanningInput): boolean => strategy !== "export";

const TOPICS: readonly Topic[] = [
  { kinds: ["EgressNetworkPolicy"], unchecked: "egress firewalls" },
  { kinds: ["NetworkPolicy"], unchecked: "NetworkPolicies" },
  { kinds: ["Pod"], unchecked: "flows of pods, and egress routers" },
  { kinds: ["Service", "Endpoints"], unchecked: "flows through Services, the API's included" },
  { kinds: ["Deployment", "DaemonSet", "DeploymentConfig"], unchecked: "ipfailover and egress routers" },
  { kinds: ["Role", "ClusterRole"], unchecked: "who may edit egress firewalls" },
  {
    kinds: ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"],
    unchecked: "admission webhooks",
    matters: inPlace,
  },
  { kinds: ["NetworkAttachmentDefinition"], unchecked: "secondary pod networks", matters: inPlace },
  { kinds: ["NodeNetworkConfigurationPolicy"], unchecked: "the hosts' interfaces and routes", matters: inPlace },
  {
    kinds: ["ConfigNetwork", "OperatorNetwork"],
    unchecked: "the operator's settings, and any migration under way",
    matters: drivesOperator,
  },
  {
    kinds: ["ClusterVersion", "Infrastructure"],
    unchecked: "support for this release and platform",
    matters: drivesOperator,
  },
  {
    kinds: ["ClusterOperator", "MachineConfigPool"],
    unchecked: "the health of operators and pools",
    matters: drivesOperator,
  },
  { kinds: ["PodDisruptionBudget"], unchecked: "whether nodes can be drained", matters: drivesOperator },
  { kinds: ["FeatureGate"], unchecked: "the gate for live migration", matters: ({ strategy }) => strategy === "live" },
];

/** Read-only, and works with any version of `oc`. */
export function collectCommand(kinds: readonly Kind[]): string {
  const resources = kinds.map((kind) => [KINDS[kind].plural, groupOf(KINDS[kind])].filter(Boolean).join("."));
  return `oc get ${resources.join(",")} --all-namespaces -o yaml > rest.yaml`;
}

export function isUnknown({ snapshot }: Pick<PlanningInput, "snapshot">, kind: Kind): boolean {
  return !snapshot.listed.includes(kind);
}

/** `oc get` fails as a whole when the cluster lacks one of the kinds that it is given. */
function isSurelyServed(kind: Kind, input: PlanningInput): boolean {
  if (kind === "DeploymentConfig") return input.strategy !== "direct";
  return kind === "NetworkAttachmentDefinition" ? drivesOperator(input) : kind !== "NodeNetworkConfigurationPolicy";
}

function missingKinds(input: PlanningInput): Gap[] {
  return TOPICS.flatMap(({ kinds, unchecked, matters }): Gap[] => {
    const absent = kinds.filter(
      (kind) => isUnknown(input, kind) && !(kind === "Endpoints" && !isUnknown(input, "EndpointSlice")),
    );
    if (absent.length === 0 || matters?.(input) === false) return [];
    return [
      {
        kinds: absent.filter((kind) => isSurelyServed(kind, input)),
        text: `Not exported: ${absent.join(", ")}. Not checked: ${unchecked}.`,
      },
    ];
  });
}

function missingFields(input: PlanningInput): Gap[] {
  const { Node, Pod } = input.snapshot.objects;
  const operated = drivesOperator(input) ? Node : [];
  const fields = [
    {
      lacking: Node.filter((node) => !nodeIp(node)),
      noun: "node",
      what: "address",
      unchecked: "flows to and from them",
    },
    {
      lacking: (inPlace(input) ? Node : []).filter(({ status }) => !status?.conditions),
      noun: "node",
      what: "conditions",
      unchecked: "whether they are ready",
    },
    {
      lacking: operated.filter(({ status }) => !status?.allocatable),
      noun: "node",
      what: "allocatable resources",
      unchecked: "room for OVN's pods",
    },
    {
      lacking: Pod.filter(({ status }) => !status?.phase && !status?.podIP),
      noun: "pod",
      what: "status",
      unchecked: "rules that name their addresses",
    },
  ];
  return fields
    .filter(({ lacking }) => lacking.length > 0)
    .map(({ lacking, noun, what, unchecked }) => ({
      kinds: [],
      text: `No ${what} for ${count(lacking.length, noun)}. Not checked: ${unchecked}.`,
    }));
}

export function gapsIn(input: PlanningInput): Gap[] {
  return [...missingKinds(input), ...missingFields(input)];
}
