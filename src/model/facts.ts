import { formatCidr, parseCidr } from "./addresses.ts";
import { sha256 } from "./json.ts";
import { OVN_NODE_SUBNETS } from "./names.ts";
import type { ClusterNetworkEntry } from "./objects/operator.ts";
import type { ClusterNetwork } from "./objects/sdn.ts";
import type { Objects, Snapshot } from "./snapshot.ts";

export type SdnMode = "subnet" | "multitenant" | "networkpolicy";

/** The few cluster-wide facts that every part needs. */
export interface ClusterFacts {
  /** Empty when the input holds nothing that identifies the cluster. */
  readonly id: string;
  /** What the user types to confirm a disruptive step. */
  readonly name: string;
  /** The OpenShift version, such as "4.16.21". */
  readonly version: string;
  readonly versionAssumed: boolean;
  readonly plugin: "sdn" | "ovn";
  readonly mode: SdnMode;
  readonly clusterNetworks: readonly ClusterNetworkEntry[];
  readonly serviceNetworks: readonly string[];
  /** The pods' MTU today. */
  readonly mtu: number;
  readonly vxlanPort: number;
  readonly platform: string;
  /** The Cluster Network Operator owns the plugin. */
  readonly operatorManaged: boolean;
}

/** Whether `version` is `floor` or later. Missing parts count as 0. */
export function atLeast(version: string, floor: string): boolean {
  const parts = version.replace(/^v/, "").split(/[.+-]/);
  for (const [index, wanted] of floor.split(".").entries()) {
    const difference = (Number(parts[index]) || 0) - Number(wanted);
    if (difference !== 0) return difference > 0;
  }
  return true;
}

/** The ClusterVersion's id, or the uid of kube-system: both outlive a migration. */
export function clusterIdOf(objects: Pick<Objects, "ClusterVersion" | "Namespace">): string {
  const system = objects.Namespace.find(({ metadata }) => metadata.name === "kube-system");
  return objects.ClusterVersion[0]?.spec?.clusterID ?? system?.metadata.uid ?? "";
}

function canonical(cidr: string): string {
  const parsed = parseCidr(cidr);
  return parsed ? formatCidr(parsed) : cidr;
}

function podRanges(network: ClusterNetwork | undefined): ClusterNetworkEntry[] | undefined {
  if (network?.clusterNetworks?.length) {
    return network.clusterNetworks.map((entry) => ({ cidr: entry.CIDR, hostPrefix: 32 - entry.hostSubnetLength }));
  }
  if (!network?.network || network.hostsubnetlength === undefined) return undefined;
  return [{ cidr: network.network, hostPrefix: 32 - network.hostsubnetlength }];
}

function modeOf(name: string): SdnMode {
  const mode = name.toLowerCase().replace("redhat/openshift-ovs-", "");
  return mode === "subnet" || mode === "multitenant" ? mode : "networkpolicy";
}

function pluginOf(objects: Objects): "sdn" | "ovn" {
  const config = objects.ConfigNetwork[0];
  const type =
    config?.status?.networkType ?? config?.spec?.networkType ?? objects.OperatorNetwork[0]?.spec?.defaultNetwork?.type;
  if (type === "OVNKubernetes") return "ovn";
  // After a direct cutover the SDN's objects still exist, so ask the nodes. Only a running ovnkube writes a chassis id.
  const onOvn = objects.Node.filter(({ metadata }) => metadata.annotations?.["k8s.ovn.org/node-chassis-id"]);
  if (onOvn.length > objects.Node.length / 2 && type === undefined) return "ovn";
  const hasSubnets = objects.Node.some(({ metadata }) => metadata.annotations?.[OVN_NODE_SUBNETS]);
  return type === undefined && hasSubnets && objects.ClusterNetwork.length === 0 ? "ovn" : "sdn";
}

export function factsOf({ objects, legacy }: Snapshot): ClusterFacts {
  const sdn = objects.ClusterNetwork.find(({ metadata }) => metadata.name === "default");
  const config = objects.ConfigNetwork[0];
  const operator = objects.OperatorNetwork[0];
  const sdnConfig = operator?.spec?.defaultNetwork?.openshiftSDNConfig;
  const ranges = [config?.status, config?.spec, operator?.spec].find((source) => source?.clusterNetwork?.length);
  const infrastructure = objects.Infrastructure[0]?.status;
  const release = objects.ClusterVersion[0]?.status;
  const version = release?.desired?.version ?? release?.history?.[0]?.version ?? operator?.status?.version;
  const id = clusterIdOf(objects);
  const plugin = pluginOf(objects);
  return {
    id,
    name: infrastructure?.infrastructureName || `cluster-${sha256(id).slice(0, 6)}`,
    version: version ?? (legacy ? "3.11" : "4.16"),
    versionAssumed: version === undefined,
    plugin,
    mode: modeOf(sdn?.pluginName ?? sdnConfig?.mode ?? ""),
    clusterNetworks: (podRanges(sdn) ?? ranges?.clusterNetwork ?? []).map(({ cidr, hostPrefix }) => ({
      cidr: canonical(cidr),
      hostPrefix,
    })),
    serviceNetworks: (sdn?.serviceNetwork ? [sdn.serviceNetwork] : (ranges?.serviceNetwork ?? [])).map(canonical),
    mtu: sdn?.mtu ?? config?.status?.clusterNetworkMTU ?? sdnConfig?.mtu ?? (plugin === "ovn" ? 1400 : 1450),
    vxlanPort: sdn?.vxlanPort ?? sdnConfig?.vxlanPort ?? 4789,
    platform: infrastructure?.platformStatus?.type ?? infrastructure?.platform ?? "None",
    operatorManaged: operator !== undefined || config !== undefined || objects.ClusterVersion.length > 0,
  };
}
