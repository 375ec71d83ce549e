// What the network operator accepts, fills in and reports, release by release. Its messages are quoted as it writes them.
import { overlaps, parseCidr } from "../../../src/model/addresses.ts";
import { atLeast } from "../../../src/model/facts.ts";
import { sameJson } from "../../../src/model/json.ts";
import { OVN, SDN } from "./objects.ts";

const BLOCK = { [SDN]: "openshiftSDNConfig", [OVN]: "ovnKubernetesConfig" };

export function runningPlugins(spec): string[] {
  return spec.migration?.mode === "Live" ? [SDN, OVN] : [spec.defaultNetwork.type];
}

/** The pod range that the join subnet runs into, and that subnet. */
export function joinOverlap(spec): [string, string] | undefined {
  const ovn = spec.defaultNetwork.ovnKubernetesConfig;
  const join = ovn?.ipv4?.internalJoinSubnet ?? ovn?.v4InternalSubnet ?? "100.64.0.0/16";
  const hit = spec.clusterNetwork.find(({ cidr }) => overlaps(parseCidr(cidr), parseCidr(join)));
  return hit && [hit.cidr, join];
}

export function invalidity(spec): string | undefined {
  if (spec.defaultNetwork.type !== OVN) return undefined;
  const [pods, join] = joinOverlap(spec) ?? [];
  const { iptablesSyncPeriod, proxyArguments = {}, bindAddress = "0.0.0.0" } = spec.kubeProxyConfig ?? {};
  const errors = [
    join && `Whole or subset of v4InternalJoinSubnet CIDR ${join} is already in use: CIDRs ${pods} and ${join} overlap`,
    (iptablesSyncPeriod || Object.keys(proxyArguments).length > 0 || bindAddress !== "0.0.0.0") &&
      `network type "${OVN}" does not allow specifying kube-proxy options`,
  ].filter(Boolean);
  if (errors.length === 0) return undefined;
  return `The operator configuration is invalid (invalid configuration: [${errors.join(" ")}]). Use 'oc edit network.operator.openshift.io cluster' to fix.`;
}

/** `hostMtu` is that of the operator's own node, not the prober's answer. */
export function withDefaults(spec, applied, { version, hostMtu }) {
  const filled = structuredClone(spec);
  const network = filled.defaultNetwork;
  const before = applied?.defaultNetwork;
  const running = runningPlugins(spec);
  if (running.includes(SDN)) {
    filled.deployKubeProxy ??= false;
    filled.kubeProxyConfig = { bindAddress: "0.0.0.0", ...filled.kubeProxyConfig };
    const mtu = (before?.type === SDN && before.openshiftSDNConfig.mtu) || hostMtu - 50;
    const defaults = { mode: "NetworkPolicy", vxlanPort: 4789, enableUnidling: true, mtu };
    network.openshiftSDNConfig = { ...defaults, ...network.openshiftSDNConfig };
  }
  if (running.includes(OVN)) {
    const mtu = before?.ovnKubernetesConfig?.mtu ?? hostMtu - 100;
    network.ovnKubernetesConfig = { genevePort: 6081, mtu, ...network.ovnKubernetesConfig };
  }
  for (const plugin of [SDN, OVN]) {
    if (atLeast(version, "4.15") && !running.includes(plugin)) delete network[BLOCK[plugin]];
  }
  return filled;
}

function migrationChange(before, after, version: string): string | undefined {
  if (!before || !after) return undefined;
  if (atLeast(version, "4.15") && !(before.networkType && after.networkType)) return undefined;
  if (before.networkType === after.networkType && (before.mode || "") === (after.mode || "")) return undefined;
  return "cannot change migration network type after migration has started";
}

function pluginChange(before, after): string | undefined {
  const { type } = after.defaultNetwork;
  if (before.defaultNetwork.type !== type) {
    if (!before.migration) return "cannot change default network type when not doing migration";
    if (before.migration.networkType === type) return undefined;
    return "can only change default network type to the target migration network type";
  }
  if (before.migration?.networkType) return undefined;
  const [old, next] = [before, after].map((spec) => spec.defaultNetwork[BLOCK[type]]);
  const frozen = ["mode", "vxlanPort", "genevePort", "mtu"].find((key) => old[key] !== next[key]);
  return frozen && `cannot change ${type === SDN ? "openshift-sdn" : "ovn-kubernetes"} ${frozen}`;
}

/** Judged against what was last applied, so two quick patches count as one. */
export function unsafety(applied, spec, version: string): string | undefined {
  if (!applied) return undefined;
  const errors = [
    !sameJson(applied.serviceNetwork, spec.serviceNetwork) &&
      (applied.migration ? "cannot change ServiceNetwork during migration" : "unsupported change to ServiceNetwork"),
    migrationChange(applied.migration, spec.migration, version),
    pluginChange(applied, spec),
  ].filter(Boolean);
  if (errors.length === 0) return undefined;
  return `Not applying unsafe configuration change: invalid configuration: [${errors.join(" ")}]. Use 'oc edit network.operator.openshift.io cluster' to undo the change.`;
}

export function mtuOf({ defaultNetwork, migration }, plugin = defaultNetwork.type): number {
  return migration?.mtu?.network.to ?? defaultNetwork[BLOCK[plugin]].mtu;
}

/** A merge patch of the cluster configuration's status. */
export function statusOf(spec) {
  const { defaultNetwork, migration, clusterNetwork, serviceNetwork } = spec;
  const target = migration?.mode === "Live" ? defaultNetwork.type : migration?.networkType;
  return {
    networkType: defaultNetwork.type,
    clusterNetwork,
    serviceNetwork,
    clusterNetworkMTU: mtuOf(spec),
    migration: target ? { networkType: target, mtu: migration.mtu ?? null } : null,
  };
}
