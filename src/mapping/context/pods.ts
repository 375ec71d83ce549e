import { append, cached, groupBy, once } from "../../model/collections.ts";
import { WORKLOAD_KINDS } from "../../model/kinds.ts";
import { matching } from "../../model/label-index.ts";
import { NAMESPACE_NAME_LABEL } from "../../model/names.ts";
import type { Namespace } from "../../model/objects/core.ts";
import type { PolicyPeer } from "../../model/objects/policy.ts";
import { hasFinished, type Pod, type PodTemplate, templateOf } from "../../model/objects/workloads.ts";
import { type LabelSelector, type Labels, matches } from "../../model/selectors.ts";
import type { Objects } from "../../model/snapshot.ts";

/** So few that testing each is quicker than a search of all. */
const FEW_NAMESPACES = 100;

/** Pods and pod templates by namespace, gathered on first use, and namespaces by label. */
export interface PodIndex {
  /** The pods that hold an address of the pod network. */
  readonly running: () => ReadonlyMap<string, readonly Pod[]>;
  /** Templates as well as pods, so that what rests on them outlives a restart. */
  readonly declared: () => ReadonlyMap<string, readonly PodTemplate[]>;
  readonly onHostNetwork: () => ReadonlyMap<string, readonly PodTemplate[]>;
  readonly labels: ReadonlyMap<string, Labels>;
  readonly namespacesMatching: (selector: LabelSelector) => string[];
}

function labelsOf({ metadata }: Namespace): Labels {
  const { labels, name } = metadata;
  return labels?.[NAMESPACE_NAME_LABEL] ? labels : { ...labels, [NAMESPACE_NAME_LABEL]: name };
}

function namespaceSearch(labels: ReadonlyMap<string, Labels>): PodIndex["namespacesMatching"] {
  const byKey = new Map<string, Map<string | undefined, string[]>>();
  const having = (key: string, value: string): string[] =>
    cached(byKey, key, () => {
      const byValue = new Map<string | undefined, string[]>();
      for (const [name, own] of labels) if (Object.hasOwn(own, key)) append(byValue, own[key], name);
      return byValue;
    }).get(value) ?? [];
  return (selector) => {
    const lists = [
      ...Object.entries(selector.matchLabels ?? {}).map(([key, value]) => having(key, value)),
      ...(selector.matchExpressions ?? [])
        .filter(({ operator }) => operator === "In")
        .map(({ key, values }) => [...new Set(values)].flatMap((value) => having(key, value))),
    ];
    const candidates = lists.sort((a, b) => a.length - b.length)[0] ?? [...labels.keys()];
    return candidates.filter((name) => matches(selector, labels.get(name)));
  };
}

export function podIndex(objects: Objects): PodIndex {
  const declaring = (hostNetwork: boolean): Map<string, PodTemplate[]> => {
    const found = new Map<string, PodTemplate[]>();
    for (const pod of objects.Pod) {
      if (Boolean(pod.spec.hostNetwork) === hostNetwork && !hasFinished(pod))
        append(found, pod.metadata.namespace ?? "", pod);
    }
    for (const kind of WORKLOAD_KINDS) {
      for (const workload of objects[kind]) {
        const template = templateOf(workload);
        if (template && Boolean(template.spec?.hostNetwork) === hostNetwork)
          append(found, workload.metadata.namespace ?? "", template);
      }
    }
    return found;
  };
  const isRunning = (pod: Pod): boolean =>
    !pod.spec.hostNetwork && pod.status?.podIP !== undefined && !hasFinished(pod);
  const labels = new Map(objects.Namespace.map((namespace) => [namespace.metadata.name, labelsOf(namespace)]));
  return {
    running: once(() => groupBy(objects.Pod.filter(isRunning), ({ metadata }) => metadata.namespace ?? "")),
    declared: once(() => declaring(false)),
    onHostNetwork: once(() => declaring(true)),
    labels,
    namespacesMatching: namespaceSearch(labels),
  };
}

/** Those of the pods that a peer of a policy in that namespace selects. */
export function selectedBy<T extends PodTemplate>(
  index: PodIndex,
  pods: ReadonlyMap<string, readonly T[]>,
  namespace: string,
  { namespaceSelector, podSelector = {} }: PolicyPeer,
): T[] {
  const namespaces = !namespaceSelector
    ? [namespace]
    : pods.size < FEW_NAMESPACES
      ? [...pods.keys()].filter((name) => matches(namespaceSelector, index.labels.get(name)))
      : index.namespacesMatching(namespaceSelector);
  return namespaces.flatMap((name) => matching(podSelector, pods.get(name) ?? [], (pod) => pod.metadata?.labels));
}
