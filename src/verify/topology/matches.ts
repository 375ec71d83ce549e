import { type Cidr, formatCidr, overlaps, parseCidr } from "../../model/addresses.ts";
import { cached, groupBy } from "../../model/collections.ts";
import type { EgressFirewallRule } from "../../model/objects/ovn.ts";
import type { Direction, PolicyPeer, PolicyPort } from "../../model/objects/policy.ts";
import { matches } from "../../model/selectors.ts";
import type { Intent } from "./intent.ts";

/** Stands in a match for its address sets, whose names are hashes and whose content is checked apart. */
export const PEERS = "$peers";

export interface WantedAcl {
  /** What it is for, in the user's terms: "ingress rule 2". */
  readonly purpose: string;
  readonly direction: Direction;
  readonly priority: number;
  readonly action: string;
  readonly match: string;
  /** What `PEERS` has to hold. Without it, any content will do. */
  readonly peers?: readonly PolicyPeer[];
}

export function portMatch(direction: Direction, group: string): string {
  return `${direction === "Ingress" ? "outport" : "inport"} == @${group}`;
}

/** As libovsdb/util/acl.go builds them: one for each protocol, with a named port read as no number at all. */
function policyPortMatches(ports: readonly PolicyPort[]): string[][] {
  if (ports.length === 0) return [[]];
  return [...groupBy(ports, ({ protocol = "TCP" }) => protocol.toLowerCase())].map(([protocol, entries]) => {
    const numbered = entries.filter(({ port }) => typeof port === "number");
    const isRange = ({ port, endPort }: PolicyPort): boolean => endPort !== undefined && endPort !== port;
    const singles = numbered.filter((entry) => !isRange(entry)).map(({ port }) => port);
    const terms = [
      ...(singles.length > 0 ? [`${protocol}.dst==${singles.length > 1 ? `{${singles.join(",")}}` : singles[0]}`] : []),
      ...numbered.filter(isRange).map(({ port, endPort }) => `${port}<=${protocol}.dst<=${endPort}`),
    ];
    return terms.length === 0 ? [protocol] : [protocol, terms.length > 1 ? `(${terms.join(" || ")})` : terms.join()];
  });
}

/** The ACLs of one NetworkPolicy rule, as ovn/gress_policy.go builds them. */
export function policyRuleAcls(
  rule: { direction: Direction; index: number; peers: readonly PolicyPeer[]; ports: readonly PolicyPort[] },
  group: string,
  intent: Intent,
): WantedAcl[] {
  const { direction, peers } = rule;
  const end = direction === "Ingress" ? "src" : "dst";
  const selectors = peers.filter((peer) => !peer.ipBlock && (peer.podSelector || peer.namespaceSelector));
  const addresses = peers.flatMap(({ ipBlock }) => {
    if (!ipBlock) return [];
    const field = `${ipBlock.cidr.includes(":") ? "ip6" : "ip4"}.${end}`;
    return `${field} == ${ipBlock.cidr}${ipBlock.except?.length ? ` && ${field} != {${ipBlock.except.join(", ")}}` : ""}`;
  });
  if (addresses.length + selectors.length === 0) addresses.push("ip4");
  // A rule whose only peers are namespaces that do not exist gets no ACL.
  if (selectors.some((peer) => peer.podSelector || intent.namespacesOf(peer.namespaceSelector ?? {}).size > 0)) {
    addresses.push(`ip4.${end} == ${PEERS}`);
  }
  return policyPortMatches(rule.ports).flatMap((ports) =>
    addresses.map((address) => ({
      purpose: `${direction.toLowerCase()} rule ${rule.index + 1}`,
      direction,
      priority: 1001,
      action: "allow-related",
      match: [address, ...ports, portMatch(direction, group)].join(" && "),
      peers: address.includes(PEERS) ? selectors : undefined,
    })),
  );
}

function firewallDestination({ to }: EgressFirewallRule, intent: Intent): string {
  if (to.dnsName) return `ip4.dst == ${PEERS}`;
  if (to.cidrSelector?.includes(":")) return `ip6.dst == ${to.cidrSelector}`;
  if (to.cidrSelector) {
    const range = parseCidr(to.cidrSelector) as Cidr;
    const exempt = intent.clusterNetworks.some((network) => overlaps(network, range)) ? intent.clusterNetworks : [];
    return [`ip4.dst == ${to.cidrSelector}`, ...exempt.map((network) => `ip4.dst != ${formatCidr(network)}`)].join(
      " && ",
    );
  }
  const nodes = [...intent.nodes.values()].filter(({ node }) => matches(to.nodeSelector ?? {}, node.metadata.labels));
  const addresses = new Set(nodes.flatMap(({ hostAddresses }) => hostAddresses).sort());
  return [...addresses].map((address) => `ip4.dst == ${address}`).join(" || ");
}

function firewallPorts(ports: NonNullable<EgressFirewallRule["ports"]>): string[] {
  const terms = ["udp", "tcp", "sctp"].flatMap((name) => {
    const numbers = ports
      .filter(({ protocol }) => protocol.toLowerCase() === name)
      .map(({ port }) => `${name}.dst == ${port}`);
    return numbers.length > 0 ? `(${name} && (${numbers.join(" || ")}))` : [];
  });
  return terms.length > 0 ? [`(${terms.join(" || ")})`] : [];
}

/** Go's parser refuses leading zeros, and one rule that it refuses leaves the namespace with no rule at all. */
export function installable(rules: readonly EgressFirewallRule[]): boolean {
  const valid = (cidr: string): boolean =>
    cidr.includes(":") || (parseCidr(cidr) !== undefined && !/(^|\.)0\d/.test(cidr));
  return rules.every(({ to }) => !to.cidrSelector || valid(to.cidrSelector));
}

/** The ACLs of an EgressFirewall, as ovn/egressfirewall.go builds them. They sit in the ingress pipeline. */
export function firewallAcls(
  rules: readonly EgressFirewallRule[],
  group: string,
  intent: Intent,
  destinations: Map<string, string>,
): WantedAcl[] {
  return rules.flatMap((rule, index) => {
    const destination = cached(destinations, JSON.stringify(rule.to), () => firewallDestination(rule, intent));
    if (!destination) return [];
    return {
      purpose: `rule ${index + 1}`,
      direction: "Ingress",
      priority: 10_000 - index,
      action: rule.type === "Allow" ? "allow" : "drop",
      match: [`(${destination})`, `inport == @${group}`, ...firewallPorts(rule.ports ?? [])].join(" && "),
    };
  });
}
