import { append, groupBy } from "../../model/collections.ts";
import type { KubeObject } from "../../model/objects/meta.ts";
import type { Host } from "../places.ts";
import type { Rule } from "../rules.ts";
import type { HostSet } from "../selections.ts";
import type { Listener, Target } from "../services.ts";
import { blocksTowards } from "./direct.ts";
import type { Profile } from "./profiles.ts";
import type { Block } from "./splitter.ts";
import type { Survey } from "./survey.ts";

/** A flow has at most two nodes that matter besides its egress nodes, so one backend of three is on neither. */
const SPARE = 3;

/** The backends of one Service port, by kinds that no rule tells apart. */
export class Backends {
  readonly kinds: readonly (readonly Target[])[];
  readonly onlyPods: boolean;
  /** The ingress of each backend is the same under both plugins, as far as pods are concerned. */
  readonly unchanged: boolean;
  /** The backends' rules about hosts and outside clients, and those of them that are enforced today. */
  readonly rules: readonly Rule[];
  readonly today: readonly Rule[];
  /** One of each kind, for a flow in which it does not matter where they run. */
  readonly few: readonly Target[];
  private readonly spare: readonly Target[];
  private byHost: Map<Host | undefined, Target[]> | undefined;

  constructor(
    private readonly survey: Survey,
    private readonly listener: Listener,
  ) {
    const { classes, senders, inbound } = survey;
    this.onlyPods = listener.targets.every(({ place }) => place.member);
    // The SDN withdraws a whole slice, and only one that lists an address outside the pod network.
    const listings = new Map<KubeObject | undefined, number>();
    const kindOf = ({ place, port, listedIn }: Target): string | number => {
      const like = place.member
        ? classes.of(place.member).index
        : `${place.kind} ${senders.towards(place).map(({ id }) => id)} ${place.host ? "" : place.ip}`;
      if (!this.onlyPods && !listings.has(listedIn)) listings.set(listedIn, listings.size);
      return `${like} ${port} ${listings.get(listedIn)}`;
    };
    this.kinds = [...groupBy(listener.targets, kindOf).values()];
    this.few = this.kinds.map((like) => like[0] as Target);
    this.spare = this.kinds.flatMap(onDifferentHosts);
    const profiles = this.few.flatMap(({ place }) =>
      place.member ? (inbound.profiles[classes.of(place.member).index] as Profile) : [],
    );
    this.unchanged = profiles.every(({ pods }) => pods.unchanged);
    this.rules = profiles.flatMap(({ outer }) => outer.rules);
    this.today = profiles.flatMap(({ outer }) => outer.today);
  }

  /** As few as give the same result as all, for a flow that touches these nodes. */
  near(...hosts: Host[]): readonly Target[] {
    const { targets } = this.listener;
    if (targets.length === this.spare.length) return targets;
    if (!this.byHost) {
      this.byHost = new Map();
      for (const target of targets) append(this.byHost, target.place.host, target);
    }
    return [...new Set(this.spare.concat(...hosts.map((host) => this.byHost?.get(host) ?? [])))];
  }

  /** The blocks that tell apart the pods which send to these backends. */
  senderBlocks(): Block[] {
    const { survey } = this;
    return this.few.flatMap(({ place, port }): readonly Block[] =>
      place.member
        ? blocksTowards(survey, survey.classes.of(place.member).index)
        : survey.senders.towards(place).filter(({ ports }) => ports.has(port)),
    );
  }

  /** The sets that tell apart the nodes by which a connection comes. */
  nodeSets(): HostSet[] {
    const { nodes } = this.survey;
    const running = this.kinds.map((like) => nodes.setOf([...new Set(like.flatMap(({ place }) => place.host ?? []))]));
    return [...running, ...nodes.namedBy(this.rules)];
  }
}

function onDifferentHosts(targets: readonly Target[]): Target[] {
  const found: Target[] = [];
  for (const target of targets) {
    if (found.every(({ place }) => place.host !== target.place.host) && found.push(target) === SPARE) break;
  }
  return found;
}
