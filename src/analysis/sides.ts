import { formatCidr, parseCidrs } from "../model/addresses.ts";
import { type Edit, withEdits } from "../model/changes.ts";
import { cached } from "../model/collections.ts";
import { type ClusterFacts, factsOf } from "../model/facts.ts";
import type { TargetNetwork } from "../model/planning.ts";
import type { Snapshot } from "../model/snapshot.ts";
import type { StrategyName } from "../model/strategies.ts";
import { releaseHas } from "../tables/mapping.ts";
import { annotated, PRIMARY_ADDRESS } from "./cluster/hosts.ts";
import { type World, worldOf } from "./cluster/world.ts";
import { ovnPlugin } from "./ovn/evaluator.ts";
import type { PluginModel } from "./rules.ts";
import { sdnPlugin } from "./sdn/evaluator.ts";

const DEFAULT_JOIN_SUBNET = "100.64.0.0/16";

/** The part of a plan's input that bears on flows. */
export interface FlowInput {
  readonly snapshot: Snapshot;
  readonly facts: ClusterFacts;
  readonly strategy: StrategyName;
  readonly network: Pick<TargetNetwork, "joinSubnet" | "transitSubnet" | "masqueradeSubnet">;
  readonly settings?: { readonly machineNetworks?: readonly string[] | undefined };
}

/** One cluster under the two plugins. */
export interface Sides {
  readonly world: World;
  readonly before: PluginModel;
  readonly after: PluginModel;
  /** The ranges that OVN uses internally. */
  readonly reserved: readonly string[];
}

const today = new WeakMap<FlowInput, Pick<Sides, "world" | "before">>();

/** The cluster as it is, and under OVN after the edits. The first is worked out once for an input. */
export function sidesOf(input: FlowInput, edits: readonly Edit[]): Sides {
  const { snapshot, facts, network, strategy, settings } = input;
  const known = cached(today, input, () => {
    const world = worldOf(snapshot, facts, settings?.machineNetworks);
    return { world, before: runningPlugin(world, facts.plugin) };
  });
  // The central layout, which `direct` deploys, has no transit switch.
  const reserved = [
    network.joinSubnet,
    network.masqueradeSubnet,
    ...(strategy === "direct" ? [] : [network.transitSubnet]),
  ];
  const { objects } = withEdits(snapshot, edits);
  const upstream = strategy === "direct";
  const after = ovnPlugin(known.world, {
    objects,
    joinSubnet: network.joinSubnet,
    reserved,
    planned: true,
    upstream,
    has: (feature) => upstream || strategy === "export" || releaseHas(facts.version, feature),
  });
  return { ...known, after, reserved };
}

/** The plugin on the objects as they are. */
export function runningPlugin(world: World, name: PluginModel["name"]): PluginModel {
  if (name === "sdn") return sdnPlugin(world);
  const { objects } = world.cluster.snapshot;
  const rangesIn = (key: string): string[] => parseCidrs(annotated(objects.Node[0], key)).map(formatCidr);
  const config = objects.OperatorNetwork[0]?.spec?.defaultNetwork?.ovnKubernetesConfig;
  const [joinSubnet = config?.ipv4?.internalJoinSubnet ?? config?.v4InternalSubnet ?? DEFAULT_JOIN_SUBNET] = rangesIn(
    "k8s.ovn.org/node-gateway-router-lrp-ifaddr",
  );
  const reserved = [joinSubnet, ...rangesIn("k8s.ovn.org/node-transit-switch-port-ifaddr")];
  const planned = !objects.Node.some((node) => annotated(node, PRIMARY_ADDRESS).length > 0);
  const has = (namespace: string): boolean => objects.Namespace.some(({ metadata }) => metadata.name === namespace);
  const upstream = has("ovn-kubernetes") && !has("openshift-ovn-kubernetes");
  return ovnPlugin(world, {
    objects,
    joinSubnet,
    reserved,
    planned,
    upstream,
    has: (feature) => upstream || releaseHas(factsOf(world.cluster.snapshot).version, feature),
  });
}
