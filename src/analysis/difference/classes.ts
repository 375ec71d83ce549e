import { append, cached, compact } from "../../model/collections.ts";
import { type Member, twinOf } from "../cluster/places.ts";
import type { Selection } from "../cluster/selections.ts";
import type { World } from "../cluster/world.ts";
import type { EnforcedRule } from "../enforced.ts";
import type { Ranges } from "../ranges.ts";
import type { PluginModel } from "../rules.ts";
import type { Block } from "./partitioner.ts";

/** Pods of one namespace that no rule of either plugin tells apart. */
export interface PodClass {
  readonly index: number;
  /** Real pods first. */
  readonly members: readonly Member[];
  /** One of them, as a destination. */
  readonly receiver: Member;
  /** A pod like them that is none of them. */
  readonly sender: Member;
}

/** The classes that a rule names: those of the block or, with `allBut`, the others. */
export interface ClassBlock extends Block {
  readonly id: number;
  readonly allBut: boolean;
}

export const EVERY_POD: ClassBlock = { id: 0, items: [], allBut: true };

/** A rule's hold on some pods. */
export interface Grip {
  readonly rule: EnforcedRule;
  readonly block: ClassBlock;
}

function cutsNamespaces({ selector, only }: Selection): boolean {
  return !!(selector || only);
}

function namesAny({ items, allBut }: ClassBlock): boolean {
  return allBut || items.length > 0;
}

export class PodClasses {
  readonly all: PodClass[] = [];
  readonly inNamespace = new Map<string, number[]>();
  private readonly classOfMember: Int32Array;
  private readonly blocks = new Map<Selection | Ranges, ClassBlock>();
  private readonly cuts = new Map<Ranges, readonly Member[] | "all">();
  private byAddress: Member[] | undefined;

  constructor(
    private readonly world: World,
    plugins: readonly PluginModel[],
  ) {
    const { members, membersIn } = world.cluster;
    const labels = new Int32Array(members.length);
    // Each split moves the members of an old label to one new label, and `moves` remembers which for that split.
    const moves = [0];
    const split = (some: readonly Member[]): void => {
      const firstNew = moves.length;
      for (const { index } of some) {
        const old = labels[index] as number;
        if ((moves[old] as number) < firstNew) moves[old] = moves.push(0) - 1;
        labels[index] = moves[old] as number;
      }
    };
    for (const inNamespace of membersIn.values()) split(inNamespace);
    const selections = new Set<Selection>();
    for (const { subjects, rules } of plugins) {
      for (const subject of subjects) if (cutsNamespaces(subject)) selections.add(subject);
      for (const { pods, addresses } of rules) {
        if (pods && cutsNamespaces(pods)) selections.add(pods);
        if (addresses) this.membersAt(addresses);
      }
    }
    for (const selection of selections) split(world.selections.membersOf(selection));
    for (const cut of this.cuts.values()) if (cut !== "all") split(cut);

    const grouped = new Map<number, Member[]>();
    for (const member of members) append(grouped, labels[member.index] as number, member);
    this.classOfMember = labels;
    for (const alike of grouped.values()) {
      const receiver = alike[0] as Member;
      const index = this.all.length;
      this.all.push({ index, members: compact(alike), receiver, sender: twinOf(receiver) });
      append(this.inNamespace, receiver.namespace, index);
      for (const member of alike) labels[member.index] = index;
    }
  }

  at(index: number): PodClass {
    return this.all[index] as PodClass;
  }

  of(member: Member): PodClass {
    return this.at(this.classOfMember[member.index] as number);
  }

  /** The pods that the rules name, by selector and by address. Blocks that name none are left out. */
  gripsOf(rules: readonly EnforcedRule[]): Grip[] {
    const grips: Grip[] = [];
    for (const rule of rules) {
      const { pods, addresses } = rule;
      const byAddress =
        addresses && (this.blocks.get(addresses) ?? this.blockOf(addresses, () => this.membersAt(addresses)));
      const selected = pods && byAddress !== EVERY_POD ? (this.blocks.get(pods) ?? this.selected(pods)) : undefined;
      if (byAddress && namesAny(byAddress)) grips.push({ rule, block: byAddress });
      if (selected && namesAny(selected)) grips.push({ rule, block: selected });
    }
    return grips;
  }

  private selected(selection: Selection): ClassBlock {
    const { names, allBut } = selection.namespaces;
    if (cutsNamespaces(selection)) return this.blockOf(selection, () => this.world.selections.membersOf(selection));
    const items: number[] = [];
    for (const name of names) for (const item of this.inNamespace.get(name) ?? []) items.push(item);
    const block = allBut && items.length === 0 ? EVERY_POD : { id: this.blocks.size + 1, items, allBut };
    this.blocks.set(selection, block);
    return block;
  }

  private blockOf(key: Selection | Ranges, find: () => readonly Member[] | "all"): ClassBlock {
    return cached(this.blocks, key, () => {
      const members = find();
      if (members === "all") return EVERY_POD;
      const items = [...new Set(members.map(({ index }) => this.classOfMember[index] as number))];
      return { id: this.blocks.size + 1, items, allBut: false };
    });
  }

  private membersAt(addresses: Ranges): readonly Member[] | "all" {
    const { podNetwork, members } = this.world.cluster;
    const inside = podNetwork.and(addresses);
    return cached(this.cuts, inside, () => {
      if (inside.empty) return [];
      if (inside === podNetwork) return "all";
      this.byAddress ??= members.toSorted((a, b) => a.ip - b.ip);
      const sorted = this.byAddress;
      return inside.spans.flatMap(({ first, last }) => sorted.slice(rank(sorted, first), rank(sorted, last + 1)));
    });
  }
}

/** How many of the sorted members have an address below this one. */
function rank(sorted: readonly Member[], ip: number): number {
  let low = 0;
  for (let high = sorted.length; low < high; ) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] as Member).ip < ip) low = middle + 1;
    else high = middle;
  }
  return low;
}
