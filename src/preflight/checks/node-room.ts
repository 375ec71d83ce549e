import { cached } from "../../model/collections.ts";
import { atLeast } from "../../model/facts.ts";
import type { Finding } from "../../model/findings.ts";
import { SDN_NAMESPACE } from "../../model/names.ts";
import { isControlPlane, type Node } from "../../model/objects/core.ts";
import { refOf } from "../../model/objects/meta.ts";
import { type Container, hasFinished, type PodSpec } from "../../model/objects/workloads.ts";
import { NODE_REQUESTS } from "../../tables/releases.ts";
import { about, type CheckInput, drivesOperator } from "../check.ts";

const RESOURCES = [
  { name: "memory", field: "memoryMi", scale: 2 ** -20, unit: "Mi" },
  { name: "cpu", field: "milliCpu", scale: 1000, unit: "m" },
] as const;

/** A Kubernetes quantity, such as 250m, 1.5Gi or 129e6. One that cannot be read counts as 0. */
export function parseQuantity(text: string): number {
  const [, digits, prefix = "", binary] = /^\+?([\d.]+(?:[eE][+-]?\d+)?)(?:([numkKMGTPE])(i)?)?$/.exec(text) ?? [];
  const power = prefix === "" ? 0 : "num KMGTPE".indexOf(prefix === "k" ? "K" : prefix) - 3;
  return Number(digits) * (binary ? 1024 : 1000) ** power || 0;
}

/** `quantities` holds those that were parsed before: a cluster has few different ones. */
function amountOf({ resources }: Container, name: string, quantities: Map<string, number>): number {
  const text = resources?.requests?.[name];
  return text === undefined ? 0 : cached(quantities, text, () => parseQuantity(text));
}

/** As the scheduler counts it: init containers run one at a time, before the others. */
function requestOf(spec: PodSpec, name: string, quantities: Map<string, number>): number {
  let total = 0;
  for (const container of spec.containers ?? []) total += amountOf(container, name, quantities);
  for (const container of spec.initContainers ?? []) total = Math.max(total, amountOf(container, name, quantities));
  return total;
}

function requestedByNode({ snapshot, strategy }: CheckInput, name: string): Map<string, number> {
  const quantities = new Map<string, number>();
  const requested = new Map<string, number>();
  for (const pod of snapshot.objects.Pod) {
    const { nodeName } = pod.spec;
    // Only a live migration runs the two plugins side by side.
    const leaves = strategy !== "live" && pod.metadata.namespace === SDN_NAMESPACE;
    if (nodeName && !leaves && !hasFinished(pod))
      requested.set(nodeName, (requested.get(nodeName) ?? 0) + requestOf(pod.spec, name, quantities));
  }
  return requested;
}

/** OVN's pods ask for several times what the SDN's do. */
export function nodesHaveRoom(input: CheckInput): Finding[] {
  const requests = NODE_REQUESTS.find(({ since }) => atLeast(input.facts.version, since));
  if (!requests || !drivesOperator(input)) return [];
  const shortages: { node: Node; hopeless: boolean; text: string }[] = [];
  for (const { name, field, scale, unit } of RESOURCES) {
    const requested = requestedByNode(input, name);
    for (const node of input.snapshot.objects.Node) {
      const allocatable = parseQuantity(node.status?.allocatable?.[name] ?? "") * scale;
      const needed = requests.everyNode[field] + (isControlPlane(node) ? requests.controlPlane[field] : 0);
      const free = Math.max(0, Math.round(allocatable - (requested.get(node.metadata.name) ?? 0) * scale));
      if (allocatable === 0 || free >= needed) continue;
      shortages.push({
        node,
        hopeless: allocatable < needed,
        text: `${refOf(node)} has ${free}${unit} of ${name} free, and OVN requests ${needed}${unit}.`,
      });
    }
  }
  return [true, false].flatMap((hopeless) => {
    const like = shortages.filter((shortage) => shortage.hopeless === hopeless);
    return about(
      like.map(({ node }) => node),
      "NODE_LACKS_ROOM",
      {
        severity: hopeless ? "blocker" : "warning",
        message: hopeless
          ? "These nodes are too small for OVN's pods even when empty, and would be left without a pod network."
          : "These nodes have too little left for OVN's pods, which have the highest priority and will evict others.",
        fix: hopeless
          ? "Replace them with larger ones."
          : "Move workloads off them or add capacity, so that the evicted pods have somewhere to go.",
        details: like.map(({ text }) => text),
      },
    );
  });
}
