import { groupBy } from "../../model/collections.ts";
import type { Node } from "../../model/objects/core.ts";
import { conditionOf, controllerOf, isTrue, refOf } from "../../model/objects/meta.ts";
import { hasFinished, type Pod } from "../../model/objects/workloads.ts";
import type { Objects } from "../../model/snapshot.ts";
import { count } from "../../model/text.ts";
import type { Ledger } from "../ledger.ts";
import { troubleOf } from "../pods.ts";
import { PROBE_NAMESPACE } from "../probes/fleet.ts";

/** A container with no readiness probe is ready for a moment between its crashes. */
const RESTLESS = { restarts: 3, seconds: 60 };

export function checkNodesReady(nodes: readonly Node[], ledger: Ledger): string {
  for (const node of nodes.filter((one) => !isTrue(one, "Ready"))) {
    ledger.fault(refOf(node), `It is not ready: ${conditionOf(node, "Ready")?.message ?? "it reports no state"}`);
  }
  return `${count(nodes.length, "node")} are ready.`;
}

/** `pods` are those of the plugin's DaemonSet, whole. */
export function checkPluginPods(name: string, pods: readonly Pod[], nodes: readonly Node[], ledger: Ledger): string {
  const byNode = groupBy(pods, ({ spec }) => spec.nodeName);
  for (const node of nodes) {
    const pod = byNode.get(node.metadata.name)?.find(({ metadata }) => !metadata.deletionTimestamp);
    const restless = pod?.status?.containerStatuses?.find(
      ({ restartCount = 0, state }) =>
        restartCount >= RESTLESS.restarts &&
        Date.now() - Date.parse(state?.running?.startedAt ?? "") < RESTLESS.seconds * 1000,
    );
    if (!pod) ledger.fault(refOf(node), `It has no ${name} pod.`);
    else if (!isTrue(pod, "Ready"))
      ledger.fault(refOf(node), `${name} is down there, in ${refOf(pod)}: ${troubleOf(pod)}.`);
    else if (restless) {
      ledger.fault(
        refOf(node),
        `${name} is crash-looping there, in ${refOf(pod)}: its container ${restless.name} has restarted ${restless.restartCount} times.`,
      );
    }
  }
  return `${name} is ready on ${count(nodes.length, "node")}.`;
}

export function checkWorkloads(objects: Objects, skippedNodes: ReadonlySet<string>, ledger: Ledger): string {
  const workloads = [
    objects.Deployment,
    objects.StatefulSet,
    objects.DaemonSet,
    objects.DeploymentConfig,
    objects.ReplicaSet,
    objects.ReplicationController,
  ]
    .flat()
    .filter((workload) => workload.metadata.namespace !== PROBE_NAMESPACE && !workload.metadata.deletionTimestamp)
    .filter((workload) => !(workload.kind.startsWith("Replica") && controllerOf(workload)));
  for (const workload of workloads) {
    const { spec, status = {} } = workload;
    const everywhere = workload.kind === "DaemonSet";
    const wanted = everywhere ? (status.desiredNumberScheduled ?? 0) : (spec.replicas ?? 1);
    const ready = (everywhere ? status.numberReady : status.readyReplicas) ?? 0;
    if (ready < wanted - (everywhere ? skippedNodes.size : 0))
      ledger.fault(refOf(workload), `${ready} of its ${wanted} pods are ready.`);
  }
  const bare = objects.Pod.filter(
    (pod) =>
      !controllerOf(pod) &&
      !hasFinished(pod) &&
      !pod.metadata.deletionTimestamp &&
      !skippedNodes.has(pod.spec.nodeName ?? ""),
  );
  for (const pod of bare.filter((one) => !isTrue(one, "Ready"))) ledger.fault(refOf(pod), "It is not ready.");
  return `${count(workloads.length + bare.length, "workload")} are ready.`;
}
