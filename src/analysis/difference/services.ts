import { formatIp } from "../../model/addresses.ts";
import { groupBy } from "../../model/collections.ts";
import { pathOf } from "../../model/objects/meta.ts";
import { Packet } from "../packet.ts";
import { atNode, atPod, endpointOf, type Host, outside, type Place, type PodPlace } from "../places.ts";
import { DNS_PORTS } from "../ports.ts";
import { Ranges, type Span } from "../ranges.ts";
import type { HostSet } from "../selections.ts";
import { type Dial, keepsClientAddress, type Listener } from "../services.ts";
import { Backends } from "./backends.ts";
import type { Route } from "./change.ts";
import { sendsAsBefore } from "./direct.ts";
import { holds, type NodeCell } from "./nodes.ts";
import type { Profile } from "./profiles.ts";
import type { Block, Cell } from "./splitter.ts";
import type { End, Shift, Survey } from "./survey.ts";
import { betweenNodes, onEachNode, type Placed, placementKey, Tally } from "./tally.ts";

/** One way in to a Service port: its ClusterIP, its NodePort or an external address. */
class Front {
  private readonly ports: Ranges;
  private readonly plain: Dial;
  private readonly exposed: boolean;
  private readonly route: Route;

  constructor(
    private readonly survey: Survey,
    private readonly backends: Backends,
    private readonly nodeSets: readonly HostSet[],
    { service }: Listener,
    front: Dial["front"],
    port: number,
    at: Place,
  ) {
    this.ports = Ranges.ofValues([port]);
    this.plain = { front, service, targets: backends.few, at, entry: at.host ?? survey.sides.world.cluster.someWorker };
    this.exposed = front !== "clusterIP";
    this.route = this.exposed ? "to-exposed" : backends.onlyPods ? "to-pod" : "to-backends";
  }

  sweep(): void {
    this.fromPods();
    this.fromOwnBackends();
    this.fromHosts();
    if (this.exposed) this.fromOutside();
  }

  /** @param entry the node that is dialled, or by which an outside client enters */
  private judge(source: Place, entry: Host, route: Route): readonly Shift[] {
    const { front, service, at } = this.plain;
    const exits = source.member && this.exposed ? this.survey.sides.before.exits(source.member) : [];
    const targets = this.backends.near(source.host ?? entry, at.host ?? entry, ...exits.map(({ host }) => host));
    const dial = { front, service, targets, at: front === "nodePort" ? atNode(entry) : at, entry: at.host ?? entry };
    return this.survey.dial(source, dial, this.ports, route);
  }

  private report(placed: Placed, from: End): void {
    const { front, service, at } = this.plain;
    const name = front === "clusterIP" ? `service:${pathOf(service)}` : formatIp(at.ip);
    const to = placed.nodes ? { nodes: placed.nodes } : { names: [name], namespace: service.metadata.namespace };
    this.survey.report({ ...placed, from, to, service: this.exposed ? service : undefined });
  }

  private cellsFor(rules: Profile["outer"]["rules"], more: readonly Host[]): readonly NodeCell[] {
    const { nodes } = this.survey;
    const { front, at } = this.plain;
    const single = (at.host ? [...more, at.host] : more).map((host) => nodes.setOf([host]));
    return nodes.cells([...this.nodeSets, ...single, ...(front === "nodePort" ? nodes.namedBy(rules) : [])]);
  }

  /** Whether the node by which a pod's packet leaves the SDN can decide its fate. */
  private dependsOnEgressNode(): boolean {
    const { before } = this.survey.sides;
    const { plain, backends } = this;
    if (keepsClientAddress(plain) || !backends.onlyPods || plain.at.host || DNS_PORTS.has(this.ports.first))
      return true;
    return this.cellsFor([], []).some(({ one }) => {
      const dial = { ...plain, targets: backends.near(one), entry: one };
      return before.dial(atNode(one), dial, new Packet(this.ports.first)).verdict !== "allow";
    });
  }

  private senderCells(byEgressNode: boolean): readonly Cell[] {
    const { senders, sides } = this.survey;
    const { front, at } = this.plain;
    let blocks: readonly Block[] = this.backends.senderBlocks();
    if (this.exposed) {
      const dialled = front === "nodePort" ? senders.towardsAnyOf(sides.world.cluster.hosts) : senders.towards(at);
      blocks = blocks.concat(dialled.filter(({ ports }) => ports.has(this.ports.first)));
    }
    if (byEgressNode) {
      const seen = front === "nodePort" && keepsClientAddress(this.plain) ? this.backends.today : [];
      blocks = blocks.concat(
        senders.byEgressNodes(),
        seen.flatMap(({ addresses }) => (addresses ? senders.leavingFrom(addresses) : [])),
      );
    }
    return (this.route === "to-pod" ? senders.inner : senders.outer).cells(new Set(blocks));
  }

  private fromPods(): void {
    const { survey, plain, backends } = this;
    const placeless =
      !this.exposed && !survey.sides.before.masqueradesAll && plain.service.spec.internalTrafficPolicy !== "Local";
    const asDirect = placeless && backends.onlyPods && backends.unchanged;
    if (asDirect && survey.senders.unchanged) return;
    const byEgressNode = this.exposed && this.dependsOnEgressNode();
    const tally = new Tally<Cell>();
    for (const cell of this.senderCells(byEgressNode)) {
      if (asDirect && sendsAsBefore(survey, cell)) continue;
      const { sender } = survey.classes.at(cell.first);
      if (placeless) {
        tally.add(survey.dial(atPod(sender), plain, this.ports, this.route), cell);
        continue;
      }
      const { rules } = (survey.outbound.profiles[cell.first] as Profile).outer;
      const cells = this.cellsFor(rules, byEgressNode ? survey.sides.before.exits(sender).map(({ host }) => host) : []);
      const judge = (host: Host, entry = host): readonly Shift[] => this.judge(atPod(sender, host), entry, this.route);
      const found = plain.front === "nodePort" ? betweenNodes(cells, !byEgressNode, judge) : onEachNode(cells, judge);
      for (const placed of found) tally.add([placed], cell, placementKey(placed));
    }
    for (const { shift, items } of tally.rows) this.report(shift, { pods: items });
  }

  /** A backend always reaches itself, so it fares otherwise than a pod that is merely like it. */
  private fromOwnBackends(): void {
    const { survey, backends } = this;
    const asDirect = this.route === "to-pod" && !survey.sides.before.masqueradesAll && backends.unchanged;
    if (asDirect && survey.senders.unchanged) return;
    for (const kind of backends.kinds) {
      const pods = kind.flatMap(({ place }) => (place.kind === "pod" ? place : []));
      const member = pods[0]?.member;
      if (!member) continue;
      const { rules } = (survey.outbound.profiles[survey.classes.of(member).index] as Profile).outer;
      const cells = this.cellsFor(
        rules,
        survey.sides.before.exits(member).map(({ host }) => host),
      );
      const crowd = groupBy(pods, ({ host }) => host);
      const alike = groupBy(
        pods,
        ({ host }) => `${cells.findIndex((cell) => holds(cell, host))} ${crowd.get(host)?.length === 1}`,
      );
      for (const like of alike.values()) this.fromOwnBackend(like, cells);
    }
  }

  private fromOwnBackend(like: readonly PodPlace[], cells: readonly NodeCell[]): void {
    const source = like[0] as PodPlace;
    const from = { names: like.map(({ member }) => endpointOf(member)), namespace: source.member.namespace };
    const nodePort = this.plain.front === "nodePort";
    for (const shift of this.judge(source, source.host, this.route)) {
      this.report(
        { ...shift, own: true, ...(nodePort && { when: "same-node", nodes: this.survey.nodes.undivided }) },
        from,
      );
    }
    if (!nodePort) return;
    const remote = new Tally<NodeCell>();
    for (const cell of cells) {
      const entry = cell.one === source.host ? cell.another : cell.one;
      if (entry) remote.add(this.judge(source, entry, this.route), cell);
    }
    for (const { shift, items } of remote.rows)
      this.report({ ...shift, own: true, when: "other-node", nodes: items }, from);
  }

  private fromHosts(): void {
    const cells = this.cellsFor([], []);
    const judge = (host: Host, entry = host): readonly Shift[] => this.judge(atNode(host), entry, "host-to-service");
    const anySource = !keepsClientAddress(this.plain);
    for (const { via, ...placed } of this.plain.front === "nodePort"
      ? betweenNodes(cells, anySource, judge)
      : onEachNode(cells, judge)) {
      this.report(placed, { nodes: via ?? this.survey.nodes.undivided });
    }
  }

  private fromOutside(): void {
    const { survey, plain, backends } = this;
    const local = keepsClientAddress(plain);
    const cells =
      plain.front === "external" && (local || plain.at.host) ? survey.nodes.undivided : this.cellsFor([], []);
    const tally = new Tally<Span[]>();
    for (const { spans, sample } of local
      ? survey.addresses.unicast(backends.rules, backends.today)
      : survey.addresses.unicast([], [])) {
      for (const placed of onEachNode(cells, (entry) => this.judge(outside(sample), entry, "host-to-service"))) {
        const dialled =
          plain.front === "nodePort"
            ? { ...placed, via: undefined, nodes: placed.via ?? survey.nodes.undivided }
            : placed;
        tally.add([dialled], spans, placementKey(placed));
      }
    }
    for (const { shift, items } of tally.rows) this.report(shift, { spans: items.flat() });
  }
}

/** From pods, hosts and outside clients, by every address of every Service. */
export function sweepServices(survey: Survey): void {
  const { cluster, services } = survey.sides.world;
  for (const listener of services.listeners) {
    const backends = new Backends(survey, listener);
    const nodeSets = backends.nodeSets();
    const sweep = (front: Dial["front"], port: number, at: Place): void =>
      new Front(survey, backends, nodeSets, listener, front, port, at).sweep();
    sweep("clusterIP", listener.port, outside(0));
    if (listener.nodePort !== undefined) sweep("nodePort", listener.nodePort, outside(0));
    for (const ip of listener.externalIps) sweep("external", listener.port, cluster.placeAt(ip));
  }
}
