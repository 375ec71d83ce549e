import { cached, compact, groupBy, joined } from "../model/collections.ts";
import { SelectorIndex, SHORT } from "../model/label-index.ts";
import type { Direction, NetworkPolicy, PolicyPeer, PolicyPort } from "../model/objects/policy.ts";
import { type LabelSelector, type Labels, matches } from "../model/selectors.ts";
import type { Member } from "./cluster/places.ts";
import type { Selection } from "./cluster/selections.ts";
import type { EnforcedRule, Origin, Peer } from "./enforced.ts";
import { ALL_PORTS, unionOf } from "./ports.ts";
import { ALL_ADDRESSES, type Ranges } from "./ranges.ts";
import { type Isolation, ruleOf } from "./rules.ts";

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

export function readRules(policy: NetworkPolicy, direction: Direction, dialect: Dialect): EnforcedRule[] {
  const rules: EnforcedRule[] = [];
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
  return compact(rules);
}

/** One direction of a NetworkPolicy, as a plugin enforces it. With no `policies` it allows, but does not isolate. */
export interface Reading extends Isolation {
  readonly subject: Selection;
}

interface InNamespace {
  readonly readings: Reading[];
  /** What the readings come to together, by which of them select a pod. */
  merged?: Map<string, Isolation>;
  index?: SelectorIndex<number>;
}

/** Every rule allows, so the ports of those with one peer add up. Each set of ports would else be judged by itself. */
function folded(rules: readonly EnforcedRule[]): EnforcedRule[] {
  const byPeer = groupBy(
    rules,
    ({ pods, addresses, hosts, inner }) => `${pods?.id} ${addresses?.id} ${hosts?.id} ${inner}`,
  );
  return Array.from(byPeer.values(), (like) => {
    const [first] = like as [EnforcedRule];
    return ruleOf(first, unionOf(like.map(({ ports }) => ports)), first.origin);
  });
}

function merge(direction: Direction, readings: readonly Reading[]): Isolation {
  const all = {
    direction,
    policies: joined(readings, ({ policies }) => policies),
    rules: joined(readings, ({ rules }) => rules),
    remarks: joined(readings, ({ remarks }) => remarks),
  };
  return all.rules.length > SHORT ? { ...all, rules: folded(all.rules), unfolded: all.rules } : all;
}

/** The positions of the readings that select a pod with these labels. */
function selecting(here: InNamespace, labels: Labels | undefined): number[] {
  const { readings } = here;
  const selectorAt = (position: number): LabelSelector | undefined => readings[position]?.subject.selector;
  if (readings.length > SHORT) here.index ??= new SelectorIndex([...readings.keys()], selectorAt);
  const found: number[] = [];
  for (const position of here.index?.candidates(labels).sort((a, b) => a - b) ?? readings.keys()) {
    const selector = selectorAt(position);
    if (!selector || matches(selector, labels)) found.push(position);
  }
  return found;
}

/** The NetworkPolicies in force. */
export class Policies {
  readonly subjects: Selection[] = [];
  readonly rules: EnforcedRule[] = [];
  private readonly namespaces = { Ingress: new Map<string, InNamespace>(), Egress: new Map<string, InNamespace>() };

  add(namespace: string, reading: Reading): void {
    cached(this.namespaces[reading.direction], namespace, () => ({ readings: [] })).readings.push(reading);
    this.subjects.push(reading.subject);
    for (const rule of reading.rules) this.rules.push(rule);
  }

  isolationOf({ namespace, labels }: Member, direction: Direction): Isolation | undefined {
    const here = this.namespaces[direction].get(namespace);
    if (!here) return undefined;
    const positions = selecting(here, labels);
    const found = positions.map((position) => here.readings[position] as Reading);
    if (found.every(({ policies }) => policies.length === 0)) return undefined;
    if (found.length === 1 && (found[0] as Reading).rules.length <= SHORT) return found[0];
    here.merged ??= new Map();
    return cached(here.merged, positions.join(), () => merge(direction, found));
  }
}

export function hasNamedPort(rules: readonly WrittenRule[]): boolean {
  return rules.some(({ ports }) => ports.some(({ port }) => typeof port === "string"));
}
