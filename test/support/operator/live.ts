// The network operator's part in a live migration.
import { SDN_MACVLAN } from "../../../src/model/names.ts";
import { conditionOf, isTrue } from "../../../src/model/objects/meta.ts";
import { K, OPERATOR_NAMESPACE, OVN, PLUGIN_NAMESPACE, SDN, unitsOf, withConditions } from "./objects.ts";
import { joinOverlap } from "./rules.ts";

const PREFIX = "NetworkTypeMigration";
const STAGES = ["MTUReady", "TargetCNIAvailable", "TargetCNIInUse", "OriginalCNIPurged"];

export const inProgress = (config): boolean => isTrue(config, `${PREFIX}InProgress`);

export async function blockedStart(api, config, { spec }): Promise<string | undefined> {
  if (inProgress(config) || config.spec.networkType === SDN || config.status.networkType !== SDN) return undefined;
  const refusal = "network type live migration is not supported";
  if (spec.defaultNetwork.openshiftSDNConfig?.mode === "Multitenant") return `${refusal} on SDN Multitenant clusters`;
  const [pods, join] = joinOverlap(spec) ?? [];
  if (join) return `network clusterNetwork(${pods}) overlaps with network v4InternalSubnet(${join})`;
  if (!(await api.list(K.Pod)).some((pod) => pod.metadata.annotations?.[SDN_MACVLAN] !== undefined)) return undefined;
  return `${refusal} for pods with "${SDN_MACVLAN}" annotation. Please remove all egress router pods`;
}

/** A node that is down shows in its pool's conditions. */
const updated = ({ metadata, status }) =>
  status.observedGeneration === metadata.generation && status.updatedNumberScheduled;

function everyStage(stage, progress) {
  return { ...Object.fromEntries(STAGES.map((name) => [name, stage])), InProgress: progress };
}

const STARTED = everyStage([false, `${PREFIX}Initialized`], [true, `${PREFIX}Started`]);
const COMPLETED = everyStage(["Unknown", `${PREFIX}NotInProgress`], [false, `${PREFIX}Completed`]);

async function observedStages(api, target: string, spec) {
  const pools = await api.list(K.MachineConfigPool);
  for (const [type, reason] of [
    ["Degraded", "MachineConfigPoolDegraded"],
    ["Updating", "MachineConfigPoolsUpdating"],
  ]) {
    if (pools.some((pool) => isTrue(pool, type))) return { MTUReady: [false, reason], TargetCNIInUse: [false, reason] };
  }
  const configs = await Promise.all(pools.map((pool) => api.get(K.MachineConfig, pool.status.configuration.name)));
  const applied = (test) =>
    configs.map(unitsOf).every(test) ? [true, "MachineConfigApplied"] : [false, "MachineConfigNotApplied"];
  const sets = await api.list(K.DaemonSet);
  const setsOf = (plugin) => sets.filter(({ metadata }) => metadata.namespace === PLUGIN_NAMESPACE[plugin]);
  const needed = (spec.migration?.networkType ? [SDN, OVN] : [target]).map(setsOf);
  const ready = needed.flat().every(updated) ? [true, "TargetCNIDeployed"] : [false, "TargetCNINotReady"];
  const purged = setsOf(target === OVN ? SDN : OVN).length === 0;
  if (purged && target === SDN) await stripOvnAnnotations(api);
  const stages = {
    MTUReady: applied((units) => units.includes("mtu-migration")),
    TargetCNIInUse: applied((units) => units.includes(target) && !units.includes("mtu-migration")),
    TargetCNIAvailable: needed.some((found) => found.length === 0) ? [false, "TargetCNINotDeployed"] : ready,
    OriginalCNIPurged: [purged, purged ? "OriginalCNIPurged" : "OriginalCNINotPurged"],
  };
  return purged && stages.TargetCNIInUse[0] && stages.TargetCNIAvailable[0] ? COMPLETED : stages;
}

async function stripOvnAnnotations(api) {
  for (const { metadata } of await api.list(K.Node)) {
    const keys = Object.keys(metadata.annotations ?? {}).filter((key) => key.startsWith("k8s.ovn.org"));
    const annotations = Object.fromEntries(keys.map((key) => [key, null]));
    if (keys.length > 0) await api.patch(K.Node, metadata.name, { metadata: { annotations } });
  }
}

/** The conditions at the end of a pass that began with `operator`. They are frozen while it is Progressing. */
export async function liveConditions(api, config, operator) {
  const target = config.spec.networkType;
  let stages = target === config.status.networkType ? COMPLETED : STARTED;
  if (inProgress(config))
    stages = isTrue(operator, "Progressing") ? {} : await observedStages(api, target, operator.spec);
  const named = Object.entries(stages).map(([name, [status, reason]]) => [PREFIX + name, [status, reason, reason]]);
  return withConditions(config.status.conditions, Object.fromEntries(named));
}

export function poolIsDegraded(config): boolean {
  return inProgress(config) && conditionOf(config, `${PREFIX}MTUReady`).reason === "MachineConfigPoolDegraded";
}

/** The type and the migration block that the operator gives itself next. */
export async function nextPhase(api, config, { spec }) {
  const { type } = spec.defaultNetwork;
  if (!inProgress(config)) return { type };
  const target = config.spec.networkType;
  const holds = (stage) => isTrue(config, PREFIX + stage);
  const live = { mode: "Live", networkType: target };
  // It copies the block through a Go struct, which drops false switches and always spells out the mode.
  const { features, ...rest } = spec.migration ?? {};
  const unchanged = { type, migration: spec.migration && { mode: "", ...rest, features: features && {} } };
  if (conditionOf(config, `${PREFIX}MTUReady`).reason === "MachineConfigPoolsUpdating") return unchanged;
  if (holds("TargetCNIInUse")) return holds("TargetCNIAvailable") ? { type: target } : unchanged;
  if (holds("MTUReady")) return { type: target, migration: live };
  if (!holds("TargetCNIAvailable")) return config.status.migration?.networkType ? unchanged : { type, migration: live };
  if (type === target) return unchanged;
  const from = config.status.clusterNetworkMTU;
  const probed = await api.get(K.ConfigMap, `${OPERATOR_NAMESPACE}/mtu`);
  const mtu = config.status.migration?.mtu ?? {
    network: { from, to: config.status.networkType === OVN ? from : from - 50 },
    machine: { to: Number(probed.data.mtu) },
  };
  return { type: target === SDN ? SDN : type, migration: { ...live, mtu } };
}
