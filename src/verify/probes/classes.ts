import { LabelIndex } from "../../analysis/selections.ts";
import { append, groupBy, indexBy } from "../../model/collections.ts";
import type { Pod } from "../../model/objects/workloads.ts";
import { type LabelSelector, type Labels, matches, selectsAll } from "../../model/selectors.ts";
import type { Objects } from "../../model/snapshot.ts";
import { runsOnPodNetwork } from "../pods.ts";
import { PROBE_NAMESPACE } from "./fleet.ts";

/** A pod selector, and the one namespace that it looks in, if it looks in only one. */
interface Question {
  readonly namespace?: string;
  readonly selector: LabelSelector | undefined;
}

function questionsOf({ NetworkPolicy, EgressIP, AdminNetworkPolicy, BaselineAdminNetworkPolicy }: Objects): Question[] {
  const ofPolicies = NetworkPolicy.flatMap(
    ({ metadata: { namespace }, spec: { podSelector, ingress = [], egress = [] } }) => [
      { namespace, selector: podSelector },
      ...[...ingress.flatMap(({ from = [] }) => from), ...egress.flatMap(({ to = [] }) => to)].map((peer) => ({
        namespace: peer.namespaceSelector ? undefined : namespace,
        selector: peer.podSelector,
      })),
    ],
  );
  const adminPeers = [...AdminNetworkPolicy, ...BaselineAdminNetworkPolicy].flatMap(
    ({ spec: { subject, ingress = [], egress = [] } }) => [
      subject,
      ...[...ingress, ...egress].flatMap(({ from, to }) => from ?? to ?? []),
    ],
  );
  return [
    ...ofPolicies,
    ...adminPeers.map(({ pods }) => ({ selector: pods?.podSelector })),
    ...EgressIP.map(({ spec }) => ({ selector: spec.podSelector })),
  ];
}

/** The running pods, grouped by namespace and by the selectors that match them. No rule tells a group's pods apart. */
export function podClasses(objects: Objects): Pod[][] {
  const members = objects.Pod.filter((pod) => runsOnPodNetwork(pod) && pod.metadata.namespace !== PROBE_NAMESPACE).map(
    (pod): { pod: Pod; labels: Labels | undefined } => ({ pod, labels: pod.metadata.labels }),
  );
  const [index, byNamespace] = [new LabelIndex(members), groupBy(members, ({ pod }) => pod.metadata.namespace)];
  const answers = new Map<Pod, number[]>();
  for (const [id, { namespace, selector }] of [
    ...indexBy(questionsOf(objects), (question) => JSON.stringify(question)).values(),
  ].entries()) {
    if (!selector || selectsAll(selector)) continue;
    const candidates =
      namespace === undefined ? (index.candidates(selector) ?? members) : (byNamespace.get(namespace) ?? []);
    for (const { pod, labels } of candidates) if (matches(selector, labels)) append(answers, pod, id);
  }
  return [
    ...groupBy(
      members.map(({ pod }) => pod),
      (pod) => `${pod.metadata.namespace} ${answers.get(pod)}`,
    ).values(),
  ];
}
