import type { KubeObject } from "./meta.ts";

export interface ClusterNetwork extends KubeObject {
  /** `hostSubnetLength` counts host bits: 9 gives each node a /23. */
  clusterNetworks?: { CIDR: string; hostSubnetLength: number }[];
  network?: string;
  hostsubnetlength?: number;
  serviceNetwork?: string;
  pluginName?: string;
  vxlanPort?: number;
  mtu?: number;
}

export interface HostSubnet extends KubeObject {
  host?: string;
  hostIP?: string;
  subnet?: string;
  egressIPs?: string[];
  egressCIDRs?: string[];
}

export interface NetNamespace extends KubeObject {
  netname?: string;
  netid: number;
  egressIPs?: string[];
}

export interface EgressNetworkPolicyRule {
  type: string;
  to: { cidrSelector?: string; dnsName?: string };
}

export interface EgressNetworkPolicy extends KubeObject {
  spec: { egress?: EgressNetworkPolicyRule[] };
}
