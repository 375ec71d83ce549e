import { append } from "../model/collections.ts";
import type { Direction, NetworkPolicy, PolicyPeer, PolicyPort } from "../model/objects/policy.ts";
import type { Member } from "./places.ts";
import { ALL_PORTS } from "./ports.ts";
import { ALL_ADDRESSES, type Ranges } from "./ranges.ts";
import { type Isolation, type Origin, type Peer, type Rule, ruleOf } from "./rules.ts";
import { type Selection, selects } from "./selections.ts";

/** A rule of a NetworkPolicy, whichever its direction. */
export interface WrittenRule {
  readonly peers: readonly PolicyPeer[];
  readonly ports: readonly PolicyPort[];
}

export function writtenRules({ spec }: NetworkPolicy, direction: Direction): WrittenRule[] {
  return direction === "Ingress"
    ? (spec.ingress ?? []).map(({ from = [], ports = [] }) => ({ peers: from, ports }))
    : (spec.egress ?? []).map(({ to = [], ports = [] }) => ({ peers: to, ports }));
}

/** Where the two plugins differ in reading a rule. */
export interface Dialect {
  readonly name: string;
  peer(peer: PolicyPeer, namespace: string, direction: Direction): Peer | undefined;
  /** Only called with some ports. */
  ports(ports: readonly PolicyPort[]): Ranges;
}

export const ANYONE: Peer = { addresses: ALL_ADDRESSES };

export function readRules(policy: NetworkPolicy, direction: Direction, dialect: Dialect): Rule[] {
  const rules: Rule[] = [];
  const list = direction === "Ingress" ? "ingress" : "egress";
  for (const [index, written] of writtenRules(policy, direction).entries()) {
    const ports = written.ports.length > 0 ? dialect.ports(written.ports) : ALL_PORTS;
    if (ports.empty) continue;
    const origin: Origin = { object: policy, list, index, action: "Allow", rank: dialect.name };
    if (written.peers.length === 0) rules.push(ruleOf(ANYONE, ports, origin));
    for (const given of written.peers) {
      const peer = dialect.peer(given, policy.metadata.namespace ?? "", direction);
      if (peer) rules.push(ruleOf(peer, ports, origin));
    }
  }
  return rules;
}

/** One direction of a NetworkPolicy, as a plugin enforces it. */
export interface Reading extends Isolation {
  readonly subject: Selection;
}

/** The NetworkPolicies in force. */
export class Policies {
  readonly subjects: Selection[] = [];
  readonly rules: Rule[] = [];
  private readonly readings = { Ingress: new Map<string, Reading[]>(), Egress: new Map<string, Reading[]>() };

  add(namespace: string, reading: Reading): void {
    append(this.readings[reading.direction], namespace, reading);
    this.subjects.push(reading.subject);
    for (const rule of reading.rules) this.rules.push(rule);
  }

  isolationOf(member: Member, direction: Direction): Isolation | undefined {
    const found = this.readings[direction].get(member.namespace)?.filter(({ subject }) => selects(subject, member));
    if (!found || found.length <= 1) return found?.[0];
    return {
      direction,
      policies: found.flatMap(({ policies }) => policies),
      rules: found.flatMap(({ rules }) => rules),
      remarks: found.flatMap(({ remarks }) => remarks),
    };
  }
}

export function hasNamedPort(rules: readonly WrittenRule[]): boolean {
  return rules.some(({ ports }) => ports.some(({ port }) => typeof port === "string"));
}
