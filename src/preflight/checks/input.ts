import type { Finding } from "../../model/findings.ts";
import type { Kind } from "../../model/kinds.ts";
import { isPlatformName, SDN_NODE_UID } from "../../model/names.ts";
import { type KubeObject, refOf } from "../../model/objects/meta.ts";
import { listSome } from "../../model/text.ts";
import { about, type CheckInput } from "../check.ts";
import { finding } from "../codes.ts";
import { collectCommand, type Gap, gapsIn, isUnknown } from "../gaps.ts";

/** What shapes the mapping, and is on every cluster. A default must-gather has little of it. */
const WORTH_COLLECTING: readonly Kind[] = [
  "EgressNetworkPolicy",
  "NetworkPolicy",
  "Pod",
  "Service",
  "Endpoints",
  "Deployment",
  "DaemonSet",
];

function howToCollect(kinds: readonly Kind[]): string {
  const byHand = kinds.length > 0 ? `, or run \`${collectCommand(kinds)}\` and add rest.yaml to --from` : "";
  return `Run \`migrate snapshot --out cluster.json\` as a cluster reader and plan from that file${byHand}.`;
}

function namesOf(objects: readonly KubeObject[]): Set<string> {
  return new Set(objects.map(({ metadata }) => metadata.name));
}

function without(objects: readonly KubeObject[], counterparts: readonly KubeObject[]): KubeObject[] {
  const names = namesOf(counterparts);
  if (names.size === 0) return [];
  return objects.filter(({ metadata }) => !names.has(metadata.name) && !metadata.deletionTimestamp);
}

function essentials(input: CheckInput): Finding[] {
  const { snapshot, facts } = input;
  const needed: Kind[] = [
    "HostSubnet",
    "Node",
    "Namespace",
    ...(facts.mode === "subnet" ? [] : ["NetNamespace" as const]),
  ];
  const missing = needed.filter((kind) => snapshot.objects[kind].length === 0 || isUnknown(input, kind));
  if (facts.clusterNetworks.length === 0 || facts.serviceNetworks.length === 0) missing.unshift("ClusterNetwork");
  if (missing.length === 0) return [];
  return [
    finding("INPUT_INCOMPLETE", {
      objects: [],
      message: `The input lacks the objects, or some of the objects, of these kinds: ${missing.join(", ")}. What is absent is unknown, not empty, so this plan cannot be trusted.`,
      fix: howToCollect([...missing, ...WORTH_COLLECTING.filter((kind) => isUnknown(input, kind))]),
    }),
  ];
}

/** A must-gather holds only some objects of these kinds, and looks complete. */
function partialKinds({ snapshot: { objects }, facts }: CheckInput): Gap[] {
  const tenants = objects.NetNamespace.filter(({ metadata }) => !isPlatformName(metadata.name));
  const nodeSubnets = objects.HostSubnet.filter(({ metadata }) => metadata.annotations?.[SDN_NODE_UID]);
  const pairs: [KubeObject[], Kind, string][] = [
    [without(tenants, objects.Namespace), "Namespace", "their labels, policies and workloads"],
    [without(objects.Node, objects.HostSubnet), "HostSubnet", "their subnets and egress settings"],
    [
      facts.mode === "networkpolicy" ? without(objects.Namespace, objects.NetNamespace) : [],
      "NetNamespace",
      "their egress IPs and multicast",
    ],
    [nodeSubnets.length > 2 * objects.Node.length ? without(nodeSubnets, objects.Node) : [], "Node", "those nodes"],
  ];
  return pairs
    .filter(([lonely]) => lonely.length > 0)
    .map(([lonely, kind, unchecked]) => ({
      kinds: [kind],
      text: `No ${kind} for ${listSome(lonely.map(refOf), 3)}. Not checked: ${unchecked}.`,
    }));
}

/** Absent is not empty. */
export function inputIsComplete(input: CheckInput): Finding[] {
  const {
    snapshot: { objects },
    facts,
  } = input;
  if (facts.plugin === "ovn") return [];
  const found = [
    ...essentials(input),
    ...about(facts.mode === "multitenant" ? without(objects.Namespace, objects.NetNamespace) : [], "INPUT_INCOMPLETE", {
      message:
        "These namespaces have no NetNamespace in the input, so it is unknown whether they are isolated, joined or global.",
      fix: howToCollect(["NetNamespace"]),
    }),
  ];
  const gaps = [...gapsIn(input), ...partialKinds(input)];
  if (gaps.length > 0) {
    found.push(
      finding("INPUT_GAPS", {
        objects: [],
        message:
          "The input lacks some kinds or fields. Flows were judged on the objects that were given, and some checks did not run.",
        fix: howToCollect([...new Set(gaps.flatMap(({ kinds }) => kinds))]),
        details: gaps.map(({ text }) => text),
      }),
    );
  }
  if (facts.versionAssumed) {
    const message = `The input names no release, so it was read as OpenShift ${facts.version}.`;
    found.push(
      finding("VERSION_ASSUMED", {
        objects: [],
        message,
        fix: "If the cluster has a ClusterVersion, add it to the input.",
      }),
    );
  }
  return found;
}
