import { HOST_NETWORK_NAMESPACE, TOOL_LABEL, TOOL_PREFIX } from "../names.ts";
import type { LabelSelector } from "../selectors.ts";
import type { Protocol } from "./core.ts";
import type { KubeObject } from "./meta.ts";

/** OVN reads an absent `podSelector` and an empty one differently. */
export interface PolicyPeer {
  podSelector?: LabelSelector;
  namespaceSelector?: LabelSelector;
  ipBlock?: { cidr: string; except?: string[] };
}

export interface PolicyPort {
  protocol?: Protocol;
  port?: number | string;
  endPort?: number;
}

export type Direction = "Ingress" | "Egress";

export interface NetworkPolicy extends KubeObject {
  spec: {
    podSelector: LabelSelector;
    policyTypes?: Direction[];
    ingress?: { from?: PolicyPeer[]; ports?: PolicyPort[] }[];
    egress?: { to?: PolicyPeer[]; ports?: PolicyPort[] }[];
  };
}

export interface AdminPeer {
  namespaces?: LabelSelector;
  pods?: { namespaceSelector: LabelSelector; podSelector: LabelSelector };
  nodes?: LabelSelector;
  networks?: string[];
}

export interface AdminRule {
  name?: string;
  action: "Allow" | "Deny" | "Pass";
  from?: AdminPeer[];
  to?: AdminPeer[];
  ports?: {
    portNumber?: { protocol?: Protocol; port: number };
    portRange?: { protocol?: Protocol; start: number; end: number };
    namedPort?: string;
  }[];
}

/** An AdminNetworkPolicy or, without a priority, the BaselineAdminNetworkPolicy. */
export interface AdminNetworkPolicy extends KubeObject {
  spec: { priority?: number; subject: AdminPeer; ingress?: AdminRule[]; egress?: AdminRule[] };
}

/** The directions that the policy isolates, with the API server's default. */
export function directionsOf({ spec }: NetworkPolicy): Direction[] {
  if (spec.policyTypes?.length) return spec.policyTypes;
  return spec.egress?.length ? ["Ingress", "Egress"] : ["Ingress"];
}

/** On a namespace of a multitenant cluster: `global`, `unisolated`, or `joined-NETID` for each member of a group. */
export const TENANCY_LABEL = `${TOOL_PREFIX}/tenancy`;
export const GLOBAL_TENANCY = "global";
export const UNISOLATED_TENANCY = "unisolated";
/** The NetworkPolicy that stands for multitenant isolation, in each namespace that has any. */
export const ISOLATION_POLICY = "migrate-tenant-isolation";
/** On the policies that a plan adds. The label names their purpose; the annotations say why, and from what. */
export const PURPOSE_LABEL = `${TOOL_PREFIX}/purpose`;
export const REASON_ANNOTATION = `${TOOL_PREFIX}/reason`;
export const SOURCE_ANNOTATION = `${TOOL_PREFIX}/source`;

/** The hosts' namespace has no pods, and the tool's own go away with the migration. */
export function canBeTenant({ metadata: { name, labels } }: KubeObject): boolean {
  return name !== HOST_NETWORK_NAMESPACE && labels?.[TOOL_LABEL] === undefined;
}

/** The namespaces that must hold `ISOLATION_POLICY`. None unless a multitenant plan has labelled the cluster. */
export function tenantsAmong<T extends KubeObject>(namespaces: readonly T[]): T[] {
  const tenancy = ({ metadata }: T): string | undefined => metadata.labels?.[TENANCY_LABEL];
  if (!namespaces.some(tenancy)) return [];
  return namespaces.filter(
    (namespace) =>
      tenancy(namespace) !== GLOBAL_TENANCY &&
      tenancy(namespace) !== UNISOLATED_TENANCY &&
      canBeTenant(namespace) &&
      !namespace.metadata.deletionTimestamp,
  );
}
