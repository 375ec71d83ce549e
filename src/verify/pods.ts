import { hasFinished, type Pod } from "../model/objects/workloads.ts";

export function runsOnPodNetwork(pod: Pod): boolean {
  return !pod.spec.hostNetwork && pod.status?.phase === "Running" && !pod.metadata.deletionTimestamp;
}

/** Why a pod, as the API gives it whole, is not ready. */
export function troubleOf(pod: Pod): string {
  const { initContainerStatuses = [], containerStatuses = [], conditions = [], phase = "Pending" } = pod.status ?? {};
  const stuck = [...initContainerStatuses, ...containerStatuses].find(({ ready }) => !ready);
  if (!stuck)
    return conditions.find(({ status, message }) => status === "False" && message)?.message ?? `it is ${phase}`;
  const { waiting, terminated } = stuck.state ?? {};
  const ended = terminated ?? stuck.lastState?.terminated;
  if (ended && !hasFinished(pod) && stuck.restartCount) {
    const state = waiting?.reason ?? `exit status ${ended.exitCode}`;
    return `its container ${stuck.name} is crash-looping (${state}, ${stuck.restartCount} restarts)`;
  }
  const why = [waiting?.reason, waiting?.message, terminated && `exit status ${terminated.exitCode}`]
    .filter(Boolean)
    .join(": ");
  return `its container ${stuck.name} is not ready${why && ` (${why})`}`;
}
