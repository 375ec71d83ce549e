import { LabelIndex } from "../../analysis/selections.ts";
import { type Cidr, parseCidrs } from "../../model/addresses.ts";
import { append, cached, groupBy, indexBy } from "../../model/collections.ts";
import { factsOf } from "../../model/facts.ts";
import { hasFinished, type Pod } from "../../model/objects/workloads.ts";
import { type LabelSelector, type Labels, matches } from "../../model/selectors.ts";
import type { Objects, Snapshot } from "../../model/snapshot.ts";
import { type OvnNode, ovnAddressOf, ovnNodeOf, runsPlugin } from "../annotations.ts";

/** A pod that ovnkube knows an address of. On the host network that is its node's, and it has no port. */
export interface PlacedPod {
  readonly pod: Pod;
  readonly namespace: string;
  readonly labels: Labels | undefined;
  readonly node: string;
  readonly ip: string;
  readonly mac: string;
  readonly portName: string | undefined;
}

export function portNameOf({ metadata }: Pod): string {
  return `${metadata.namespace}_${metadata.name}`;
}

function selecting<T extends { readonly labels: Labels | undefined }>(
  items: readonly T[],
): (selector: LabelSelector) => T[] {
  const index = new LabelIndex(items);
  return (selector) => (index.candidates(selector) ?? items).filter(({ labels }) => matches(selector, labels));
}

/** The cluster's objects, indexed once for all the databases that are held against them. */
export class Intent {
  readonly snapshot: Snapshot;
  readonly objects: Objects;
  readonly clusterNetworks: readonly Cidr[];
  readonly nodes: ReadonlyMap<string, OvnNode>;
  readonly zones: ReadonlyMap<string, OvnNode[]>;
  readonly podsOnNode = new Map<string, PlacedPod[]>();
  readonly #podsInNamespace = new Map<string, PlacedPod[]>();
  /** Running pods that ovnkube never gave an address. */
  readonly unknownPods: Pod[] = [];
  /** Ports that may come or go at any moment, as their pod starts or ends. */
  readonly passingPorts = new Set<string>();
  readonly #findNamespaces: (selector: LabelSelector) => { name: string }[];
  readonly #findPods: (selector: LabelSelector) => PlacedPod[];
  readonly #selectedNamespaces = new Map<string, Set<string>>();

  /** What a skipped node's own rows lack is not checked, since it was left behind on purpose. */
  constructor(snapshot: Snapshot, skippedNodes?: ReadonlySet<string>) {
    this.snapshot = snapshot;
    this.objects = snapshot.objects;
    this.clusterNetworks = parseCidrs(factsOf(snapshot).clusterNetworks.map(({ cidr }) => cidr));
    this.nodes = indexBy(this.objects.Node.filter(runsPlugin).map(ovnNodeOf), ({ name }) => name);
    this.zones = groupBy(
      [...this.nodes.values()].filter(({ name }) => !skippedNodes?.has(name)),
      ({ zone }) => zone,
    );
    const placed = this.objects.Pod.flatMap((pod) => this.#place(pod) ?? []);
    for (const pod of placed) {
      append(this.#podsInNamespace, pod.namespace, pod);
      if (pod.portName) append(this.podsOnNode, pod.node, pod);
    }
    this.#findNamespaces = selecting(
      this.objects.Namespace.map(({ metadata: { name, labels } }) => ({ name, labels })),
    );
    this.#findPods = selecting(placed);
  }

  #place(pod: Pod): PlacedPod | undefined {
    const { nodeName: node, hostNetwork } = pod.spec;
    const { namespace = "", labels } = pod.metadata;
    if (node === undefined || !this.nodes.has(node)) return undefined;
    if (hostNetwork) {
      const ip = hasFinished(pod) ? undefined : pod.status?.podIP;
      return ip ? { pod, namespace, labels, node, ip, mac: "", portName: undefined } : undefined;
    }
    const address = hasFinished(pod) ? undefined : ovnAddressOf(pod);
    if (address) return { pod, namespace, labels, node, ...address, portName: portNameOf(pod) };
    if (pod.status?.phase === "Running") this.unknownPods.push(pod);
    this.passingPorts.add(portNameOf(pod));
    return undefined;
  }

  podsIn(namespace: string, selector: LabelSelector = {}): PlacedPod[] {
    return (this.#podsInNamespace.get(namespace) ?? []).filter(({ labels }) => matches(selector, labels));
  }

  namespacesOf(selector: LabelSelector): ReadonlySet<string> {
    const find = (): Set<string> => new Set(this.#findNamespaces(selector).map(({ name }) => name));
    return cached(this.#selectedNamespaces, JSON.stringify(selector), find);
  }

  podsAcross(namespaceSelector: LabelSelector, podSelector: LabelSelector = {}): PlacedPod[] {
    const namespaces = this.namespacesOf(namespaceSelector);
    if (namespaces.size < this.objects.Namespace.length / 2) {
      return [...namespaces].flatMap((namespace) => this.podsIn(namespace, podSelector));
    }
    return this.#findPods(podSelector).filter(({ namespace }) => namespaces.has(namespace));
  }
}
