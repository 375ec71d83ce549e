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
