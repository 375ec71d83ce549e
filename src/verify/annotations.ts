import { type Cidr, formatIp, parseCidr } from "../model/addresses.ts";
import { isRecord } from "../model/json.ts";
import { OVN_NODE_SUBNETS, OVN_POD_NETWORKS } from "../model/names.ts";
import { type Node, nodeIp } from "../model/objects/core.ts";
import type { KubeObject } from "../model/objects/meta.ts";
import type { Pod } from "../model/objects/workloads.ts";

export const CENTRAL_ZONE = "global";

/** What ovnkube has recorded on a Node. Addresses with a prefix length are written "100.64.0.2/16". */
export interface OvnNode {
  readonly name: string;
  readonly node: Node;
  readonly zone: string;
  readonly subnet: Cidr | undefined;
  readonly chassis: string | undefined;
  readonly join: string | undefined;
  readonly transit: string | undefined;
  readonly managementMac: string | undefined;
  readonly hostAddresses: readonly string[];
  readonly gateway?: {
    readonly viaHost: boolean;
    readonly port: string | undefined;
    readonly mac: string | undefined;
    readonly address: string | undefined;
    readonly nextHop: string | undefined;
    readonly nodePorts: boolean;
  };
}

function parsed({ metadata }: KubeObject, key: string): unknown {
  const text = metadata.annotations?.[key];
  try {
    return text === undefined ? undefined : JSON.parse(text);
  } catch {
    return undefined;
  }
}

function field(value: unknown, key: string): unknown {
  return isRecord(value) ? value[key] : undefined;
}

function text(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

/** Annotations hold one address, or a list with one for each family. */
function ipv4sOf(value: unknown): string[] {
  return [value].flat().filter((item): item is string => typeof item === "string" && !item.includes(":"));
}

/** The address without its prefix length. */
export function bare(address: string | undefined): string {
  return address?.split("/")[0] ?? "";
}

/** The nth address of a network: a node's router is 1 and its management port is 2. */
export function nth(network: Cidr, offset: number): string {
  return formatIp(network.first + offset);
}

export function ovnNodeOf(node: Node): OvnNode {
  const annotations = node.metadata.annotations ?? {};
  const gateway = field(parsed(node, "k8s.ovn.org/l3-gateway-config"), "default");
  const join =
    parsed(node, "k8s.ovn.org/node-gateway-router-lrp-ifaddr") ??
    field(parsed(node, "k8s.ovn.org/node-gateway-router-lrp-ifaddrs"), "default");
  const hosts = parsed(node, "k8s.ovn.org/host-cidrs") ?? parsed(node, "k8s.ovn.org/host-addresses") ?? nodeIp(node);
  return {
    name: node.metadata.name,
    node,
    zone: annotations["k8s.ovn.org/zone-name"] ?? CENTRAL_ZONE,
    subnet: parseCidr(ipv4sOf(field(parsed(node, OVN_NODE_SUBNETS), "default"))[0]),
    chassis: annotations["k8s.ovn.org/node-chassis-id"],
    join: text(field(join, "ipv4")),
    transit: text(field(parsed(node, "k8s.ovn.org/node-transit-switch-port-ifaddr"), "ipv4")),
    managementMac: annotations["k8s.ovn.org/node-mgmt-port-mac-address"],
    hostAddresses: ipv4sOf(hosts).map(bare),
    gateway: isRecord(gateway)
      ? {
          viaHost: gateway.mode === "local",
          port: text(gateway["interface-id"]),
          mac: text(gateway["mac-address"]),
          address: ipv4sOf(gateway["ip-addresses"] ?? gateway["ip-address"])[0],
          nextHop: ipv4sOf(gateway["next-hops"] ?? gateway["next-hop"])[0],
          nodePorts: gateway["node-port-enable"] !== "false",
        }
      : undefined,
  };
}

/** Windows nodes are reached through the hybrid overlay, and run neither plugin. */
export function runsPlugin({ metadata }: Node): boolean {
  return metadata.labels?.["kubernetes.io/os"] !== "windows";
}

/** The address that ovnkube gave the pod. */
export function ovnAddressOf(pod: Pod): { ip: string; mac: string } | undefined {
  const network = field(parsed(pod, OVN_POD_NETWORKS), "default");
  const address = ipv4sOf(field(network, "ip_addresses") ?? field(network, "ip_address"))[0];
  return address === undefined ? undefined : { ip: bare(address), mac: text(field(network, "mac_address")) ?? "" };
}
