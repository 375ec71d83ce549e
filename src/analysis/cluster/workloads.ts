import { cached, groupBy, indexBy, once } from "../../model/collections.ts";
import { WORKLOAD_KINDS } from "../../model/kinds.ts";
import { controllerOf, pathOf } from "../../model/objects/meta.ts";
import { hasFinished, type Pod, templateOf, type Workload } from "../../model/objects/workloads.ts";
import { type Labels, matches } from "../../model/selectors.ts";
import { namespaceIn } from "../../model/usage.ts";
import { workloadNamer } from "../../model/workload-names.ts";
import type { Inventory } from "./inventory.ts";
import { atNode, atPod, endpointOf, type Member, type Place } from "./places.ts";

/** Labels that controllers give one pod, one revision or one run. */
const PASSING_LABEL =
  /^(pod-template-(hash|generation)|controller-(revision-hash|uid)|job-name|deployment|(batch|statefulset|apps)\.kubernetes\.io\/.*)$/;

/** Which pods belong to which workload. Each index is made when it is first needed, and most for one namespace. */
export class Workloads {
  readonly #labels = new Map<Member, Labels>();
  readonly #members = new Map<string, ReadonlyMap<string, Member>>();
  readonly #podsByName = new Map<string, ReadonlyMap<string, Pod[]>>();
  /** Stand-ins that are added later stand for no workload's pods. */
  readonly #memberCount: number;
  readonly #nameOf = once(() => workloadNamer(this.cluster.snapshot.objects));
  readonly #byPath = once(() =>
    groupBy(
      WORKLOAD_KINDS.flatMap((kind) => this.cluster.snapshot.objects[kind]),
      pathOf,
    ),
  );
  readonly #podsIn = once(() =>
    groupBy(
      this.cluster.snapshot.objects.Pod.filter((pod) => !hasFinished(pod)),
      ({ metadata }) => metadata.namespace,
    ),
  );

  constructor(private readonly cluster: Inventory) {
    this.#memberCount = cluster.members.length;
  }

  /** `kind` is in lower case. */
  at(path: string, kind?: string): Workload | undefined {
    return this.#byPath()
      .get(path)
      ?.find((workload) => !kind || workload.kind.toLowerCase() === kind);
  }

  member(kind: string, path: string): Member | undefined {
    const name = `${kind}:${path}`;
    const namespace = namespaceIn(name) ?? "";
    return cached(this.#members, namespace, () => {
      const members = (this.cluster.membersIn.get(namespace) ?? []).filter(({ index }) => index < this.#memberCount);
      return indexBy(members.reverse(), endpointOf);
    }).get(name);
  }

  /** The name that outlives the pod. One with no controller has only its own. */
  lastingName(pod: Pod): string {
    return controllerOf(pod) ? this.#nameOf()(pod) : `pod:${pathOf(pod)}`;
  }

  /** Its pods; where it has none, the stand-in with the labels of its template. */
  placesOf(path: string, kind?: string): Place[] {
    const workload = this.at(path, kind);
    if (kind && !workload) return [];
    const pods = (kind ? undefined : this.#podsNamed(`workload:${path}`)) ?? this.#labelledLike(workload);
    const member = pods.length === 0 && this.member(workload?.kind.toLowerCase() ?? "pod", path);
    return member ? [atPod(member)] : pods.map((pod) => this.#placeOf(pod));
  }

  /** The labels by which a policy can select the member's workload, today and after its next rollout. */
  labelsOf(member: Member): Labels {
    return cached(this.#labels, member, () => {
      const name = member.pod && this.#nameOf()(member.pod);
      const workload = name
        ? this.at(name.slice(name.indexOf(":") + 1))
        : this.at(pathOf({ metadata: member }), member.kind);
      const selector = workload?.spec.selector;
      const declared = [selector?.matchLabels ?? selector, workload && templateOf(workload)?.metadata?.labels];
      const found = declared.find((labels) => isHeldBy(labels, member));
      if (found) return found;
      const siblings = (name && this.#podsNamed(name)) || [];
      const isShared = ([key, value]: [string, string]): boolean =>
        !PASSING_LABEL.test(key) && siblings.every(({ metadata }) => metadata.labels?.[key] === value);
      return Object.fromEntries(Object.entries(member.labels ?? {}).filter(isShared));
    });
  }

  /** Those of `workload:NS/NAME` that have not finished. */
  #podsNamed(name: string): Pod[] | undefined {
    const namespace = namespaceIn(name) ?? "";
    return cached(this.#podsByName, namespace, () => groupBy(this.#podsIn().get(namespace) ?? [], this.#nameOf())).get(
      name,
    );
  }

  /** For an input whose pods lack their owners. Those of another workload with the same labels do not count. */
  #labelledLike(workload: Workload | undefined): Pod[] {
    const matchLabels = workload && templateOf(workload)?.metadata?.labels;
    if (!workload || !matchLabels) return [];
    const isOwn = (pod: Pod): boolean =>
      [undefined, workload.metadata.name].includes(controllerOf(pod)?.name) ||
      this.#nameOf()(pod) === `workload:${pathOf(workload)}`;
    const pods = this.#podsIn().get(workload.metadata.namespace) ?? [];
    return pods.filter((pod) => matches({ matchLabels }, pod.metadata.labels) && isOwn(pod));
  }

  #placeOf(pod: Pod): Place {
    const member = this.member("pod", pathOf(pod));
    return member ? atPod(member) : atNode(this.cluster.hostOf(pod.spec.nodeName));
  }
}

function isHeldBy(labels: unknown, member: Member): labels is Labels {
  const entries = Object.entries(labels ?? {});
  return entries.length > 0 && entries.every(([key, value]) => member.labels?.[key] === value);
}
