import { cached } from "../../model/collections.ts";
import type { PlanningInput } from "../../model/planning.ts";
import type { Snapshot } from "../../model/snapshot.ts";
import { isOnPodNetwork } from "./pods/recycle.ts";

/** The controller manager and the scheduler, at their default request rates. */
const PODS_PER_SECOND = 20;
/** One kubelet, starting sandboxes side by side. */
const PODS_PER_NODE_SECOND = 2;

export const BASIS = `Kubernetes creates ${PODS_PER_SECOND} pods a second and a node starts ${PODS_PER_NODE_SECOND}; OVN takes 20 s to start on a node. Pulling the image, and the time that applications take to stop and start, come on top.`;

/** Where the pods are kept: the signal reaches every node, and each swaps a few flows and routes. */
export const SWITCH_SECONDS = 3;

export const KEEP_BASIS = `Running pods are moved where they stand, all nodes on one signal. A pod that has to be recreated is away for longer: see the findings. Pulling the image comes on top.`;

export interface Estimates {
  /** A DaemonSet's pods, from creation to readiness. */
  readonly fanOut: number;
  readonly network: number;
  readonly recycle: number;
  readonly rollback: number;
}

const known = new WeakMap<Snapshot, Estimates>();

/** Every step asks, and the answer takes a pass over all pods. */
export function estimatesOf({ snapshot }: PlanningInput): Estimates {
  return cached(known, snapshot, () => estimate(snapshot));
}

function estimate(snapshot: Snapshot): Estimates {
  const nodes = Math.max(1, snapshot.objects.Node.length);
  const pods = snapshot.objects.Pod.filter(isOnPodNetwork).length;
  const fanOut = 10 + Math.ceil(nodes / PODS_PER_SECOND);
  const recycle = 5 + Math.ceil(Math.max(pods / PODS_PER_SECOND, pods / nodes / PODS_PER_NODE_SECOND));
  return { fanOut, network: 20 + Math.ceil(nodes / 10), recycle, rollback: 5 * fanOut + recycle };
}
