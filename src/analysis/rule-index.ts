import { append, cached } from "../model/collections.ts";
import { SelectorIndex, SHORT } from "../model/label-index.ts";
import type { Place } from "./cluster/places.ts";
import type { EnforcedRule } from "./enforced.ts";
import { SpanIndex } from "./span-index.ts";

/** The positions in a list of rules, by whom they name. */
class RuleIndex {
  private readonly byAddress = new SpanIndex<number>();
  private readonly byNamespace = new Map<string, number[]>();
  private readonly byLabels: SelectorIndex<number>;
  private readonly ofHosts: number[] = [];
  private readonly ofNames: number[] = [];

  constructor(private readonly rules: readonly EnforcedRule[]) {
    const selecting: number[] = [];
    for (const [position, { addresses, pods, hosts, inner, name }] of rules.entries()) {
      for (const span of addresses?.spans ?? []) this.byAddress.add(span, position);
      if (hosts || inner) this.ofHosts.push(position);
      if (name !== undefined) this.ofNames.push(position);
      if (!pods) continue;
      const { names, allBut } = pods.namespaces;
      if (pods.selector || allBut || names.size > SHORT) selecting.push(position);
      else for (const namespace of names) append(this.byNamespace, namespace, position);
    }
    this.byLabels = new SelectorIndex(selecting, (position) => rules[position]?.pods?.selector);
  }

  private byIdentity(place: Place): readonly number[] {
    if (place.kind === "node" || place.kind === "inner") return this.ofHosts;
    if (place.kind !== "pod") return place.name === undefined ? [] : this.ofNames;
    const { labels, namespace } = place.member;
    return this.byLabels.candidates(labels).concat(this.byNamespace.get(namespace) ?? []);
  }

  candidates(place: Place): EnforcedRule[] {
    return this.byAddress
      .at(place.ip)
      .concat(this.byIdentity(place))
      .sort((a, b) => a - b)
      .map((position) => this.rules[position] as EnforcedRule);
  }
}

const indexes = new WeakMap<readonly EnforcedRule[], RuleIndex>();

/** Rules among which are all that name the place, in their order. */
export function rulesThatMayName(rules: readonly EnforcedRule[], place: Place): readonly EnforcedRule[] {
  if (rules.length <= SHORT) return rules;
  return cached(indexes, rules, () => new RuleIndex(rules)).candidates(place);
}
