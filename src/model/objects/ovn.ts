import type { LabelSelector } from "../selectors.ts";
import type { Protocol } from "./core.ts";
import type { KubeObject } from "./meta.ts";

export interface EgressFirewallRule {
  type: string;
  to: { cidrSelector?: string; dnsName?: string; nodeSelector?: LabelSelector };
  ports?: { protocol: Protocol; port: number }[];
}

export interface EgressFirewall extends KubeObject {
  spec: { egress?: EgressFirewallRule[] };
  status?: { status?: string; messages?: string[] };
}

export interface EgressIP extends KubeObject {
  spec: { egressIPs: string[]; namespaceSelector: LabelSelector; podSelector?: LabelSelector };
  status?: { items?: { node: string; egressIP: string }[] };
}

export interface NetworkAttachmentDefinition extends KubeObject {
  spec?: { config?: string };
}
