import { cached, groupBy } from "../../model/collections.ts";
import { atNode, atPod, type Host, type Member, outside } from "../cluster/places.ts";
import type { HostSet } from "../cluster/selections.ts";
import type { Dial, Listener, Target } from "../cluster/services.ts";
import type { EnforcedRule } from "../enforced.ts";
import { Packet } from "../packet.ts";
import { blocksTowards } from "./direct.ts";
import type { Block } from "./partitioner.ts";
import type { OuterView } from "./profiles.ts";
import type { Survey } from "./survey.ts";

/** A flow has at most two nodes that matter besides its egress nodes, so one backend of three is on neither. */
const SPARE = 3;

/** By target port, whether both plugins admit a Service connection that any other node passes on. */
const openToHosts = new WeakMap<OuterView, Map<number, boolean>>();

function admitsEveryHost(survey: Survey, { service }: Listener, member: Member, port: number): boolean {
  const { nodes, sides, inbound, classes } = survey;
  const { outer } = inbound.of(classes.of(member).index);
  const byPort = cached(openToHosts, outer, () => new Map<number, boolean>());
  return cached(byPort, port, () =>
    nodes.cells(nodes.namedBy(outer.rules)).every(({ one }) => {
      const elsewhere = sides.world.cluster.hosts.find((host) => host !== one) ?? one;
      const targets = [{ place: atPod(member, elsewhere), port, listedIn: undefined, hasNode: true }];
      const dial: Dial = { front: "external", service, targets, at: outside(0), entry: one };
      return [sides.before, sides.after].every(
        (plugin) => plugin.dial(atNode(one), dial, new Packet(port)).verdict === "allow",
      );
    }),
  );
}

/** The backends of one Service port, by kinds that no rule tells apart. */
export class Backends {
  readonly kinds: readonly (readonly Target[])[];
  /** One of each kind, for a flow in which it does not matter where they run. */
  readonly few: readonly Target[];
  readonly onlyPods: boolean;
  /** The classes of those that are pods. */
  readonly classes: number[] = [];
  /** They are pods, and a connection that a node passes on gets in, whichever node and plugin. */
  readonly openToHosts: boolean;
  private placed: { spare: Target[]; byHost: Map<Host | undefined, Target[]> } | undefined;
  private sets: HostSet[] | undefined;

  constructor(
    private readonly survey: Survey,
    private readonly listener: Listener,
  ) {
    const { targets } = listener;
    this.onlyPods = targets.every(({ place }) => place.member);
    this.kinds = [...(this.onlyPods ? groupBy(targets, (target) => this.podKind(target)) : this.mixedKinds()).values()];
    this.few = this.kinds.map((like) => like[0] as Target);
    for (const { place } of this.few) if (place.member) this.classes.push(survey.classes.of(place.member).index);
    this.openToHosts = this.few.every(
      ({ place, port }) => place.member && admitsEveryHost(survey, listener, place.member, port),
    );
  }

  /** The backends' rules about hosts and outside clients, or those of them that are enforced today. */
  rules(which: "rules" | "today"): readonly EnforcedRule[] {
    const [only, another] = this.classes;
    if (only !== undefined && another === undefined) return this.survey.inbound.of(only).outer[which];
    return this.classes.flatMap((index) => this.survey.inbound.of(index).outer[which]);
  }

  /** As few as give the same result as all, for a flow that touches these nodes. */
  near(hosts: readonly Host[]): readonly Target[] {
    const { targets } = this.listener;
    if (targets.length <= SPARE) return targets;
    this.placed ??= {
      spare: this.kinds.flatMap(onDifferentHosts),
      byHost: groupBy(targets, ({ place }) => place.host),
    };
    const found = [...this.placed.spare];
    for (const host of hosts) {
      for (const target of this.placed.byHost.get(host) ?? []) if (!found.includes(target)) found.push(target);
    }
    return found;
  }

  /** The blocks that tell apart the pods which send to these backends. */
  senderBlocks(): Set<Block> {
    const blocks = new Set<Block>();
    for (const index of this.classes) blocksTowards(this.survey, index, blocks);
    for (const { place, port } of this.few) {
      if (place.member) continue;
      for (const users of this.survey.senders.towards(place)) if (users.ports.has(port)) blocks.add(users);
    }
    return blocks;
  }

  /** For each kind, the nodes that run one. */
  nodeSets(): readonly HostSet[] {
    this.sets ??= this.kinds.map((like) => {
      const hosts = new Set<Host>();
      for (const { place } of like) if (place.host) hosts.add(place.host);
      return this.survey.nodes.setOf([...hosts]);
    });
    return this.sets;
  }

  private podKind({ place, port, hasNode }: Target): number {
    const { classes } = this.survey;
    return (port * 2 + +hasNode) * classes.all.length + classes.of(place.member as Member).index;
  }

  /** The SDN withdraws whole slices, and only those that list an address outside the pod network. */
  private mixedKinds(): Map<string, Target[]> {
    const { senders, sides } = this.survey;
    return groupBy(this.listener.targets, (target) => {
      const { place, port, listedIn, hasNode } = target;
      const like = place.member
        ? this.podKind(target)
        : `${place.host ? senders.towards(place).map(({ id }) => id) : place.ip} ${port}`;
      return `${place.kind} ${hasNode} ${like} ${!!listedIn && sides.before.withdraws(listedIn)}`;
    });
  }
}

function onDifferentHosts(targets: readonly Target[]): Target[] {
  const found: Target[] = [];
  for (const target of targets) {
    if (found.every(({ place }) => place.host !== target.place.host) && found.push(target) === SPARE) break;
  }
  return found;
}
