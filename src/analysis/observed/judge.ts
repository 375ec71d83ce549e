import { hasClusterIp } from "../../model/backends.ts";
import { cached, compact, groupBy, indexBy } from "../../model/collections.ts";
import type { End, FlowTable } from "../../model/flow-table.ts";
import { isControlPlane } from "../../model/objects/core.ts";
import { controllerOf } from "../../model/objects/meta.ts";
import { atPod, type Host, outside, type Place, type PodPlace, twinOf } from "../cluster/places.ts";
import type { Dial, Target } from "../cluster/services.ts";
import { Backends } from "../difference/backends.ts";
import { deltaBetween, type FlowDelta, type Route } from "../difference/delta.ts";
import { Survey, type Witness } from "../difference/survey.ts";
import { atName, type Endpoint, FlowEndpoints, parseEndpoint, type ServiceEndpoint } from "../explain/endpoints.ts";
import { dialOf } from "../explain/route.ts";
import { type Outcome, Packet } from "../packet.ts";
import type { PluginModel } from "../rules.ts";
import type { Sides } from "../sides.ts";

/** One way in which a used flow changes. A Dial has all its backends. */
export interface Change extends Witness {
  readonly delta: FlowDelta;
  readonly before: Outcome;
  readonly after: Outcome;
}

/** Pods of one workload that no rule tells apart. */
interface Alike {
  readonly pods: readonly PodPlace[];
  /** Whether both plugins treat alike what they send to other pods. */
  readonly sendsAsBefore: boolean;
  byHost?: ReadonlyMap<Host, PodPlace>;
}

interface Resolved {
  readonly alike: readonly Alike[];
  readonly others: readonly Endpoint[];
  /** One pod of each kind, and the others. */
  readonly receivers: readonly Endpoint[];
}

const NO_CHANGES: readonly Change[] = [];
const FEW_BACKENDS = 3;

export function outcomeOf(plugin: PluginModel, { source, to }: Witness, packet: Packet): Outcome {
  return "front" in to ? plugin.dial(source, to, packet) : plugin.direct(source, to, packet);
}

function routeOf({ source, to }: Witness): Route {
  if (source.kind !== "pod") return "front" in to ? "host-to-service" : "host-to-pod";
  if (!("front" in to)) return to.kind === "pod" ? "to-pod" : to.kind === "node" ? "to-node" : "to-outside";
  if (to.front !== "clusterIP") return "to-exposed";
  return to.targets.every(({ place }) => place.member) ? "to-pod" : "to-backends";
}

/** What the name of a Service with no address resolves to. */
function behind({ service, listeners }: ServiceEndpoint): Place[] {
  if (service.spec.externalName) return [atName(service.spec.externalName)];
  return [...new Set(listeners.flatMap(({ targets }) => targets.map(({ place }) => place)))];
}

/** Judges the flows of a table under both plugins, for every pod that their names stand for. */
export class Judge {
  readonly endpoints: FlowEndpoints;
  readonly #survey: Survey;
  readonly #resolved: (Resolved | undefined)[];
  /** By name: 1 once it is known to be pods that all send as before, and the last port on which it received as before. */
  readonly #sendsAlike: Uint8Array;
  readonly #receivesAlike: Int32Array;
  readonly #backends = new Map<readonly Target[], Backends>();

  constructor(
    readonly sides: Sides,
    readonly table: FlowTable,
  ) {
    this.endpoints = new FlowEndpoints(sides.world);
    this.#survey = new Survey(sides, () => {});
    this.#resolved = new Array(table.names.length);
    this.#sendsAlike = new Uint8Array(table.names.length);
    this.#receivesAlike = new Int32Array(table.names.length);
  }

  changesOf(index: number): readonly Change[] {
    const { table, sides } = this;
    const client = table.source(index);
    const server = table.destination(index);
    const port = table.port(index);
    const areNamed = client < 0 && server < 0;
    if (areNamed && this.#sendsAlike[-1 - client] && this.#receivesAlike[-1 - server] === port) return NO_CHANGES;
    const from = this.#resolve(client);
    let changes = NO_CHANGES;
    let allAsBefore = areNamed;
    for (const end of this.#resolve(server).receivers) {
      const to = (end.kind === "pod" ? undefined : dialOf(sides.world, end, port)) ?? end;
      if ("listeners" in to) continue;
      const asBefore = from.alike.length > 0 && this.#receivesAsBefore(to, port);
      allAsBefore &&= asBefore;
      for (const alike of from.alike) {
        if (alike.sendsAsBefore && asBefore) continue;
        for (const source of this.#placements(alike, to)) changes = this.#with(changes, source, to, port);
        const moved = this.#movedTo(alike, to);
        const change = moved && this.#changeOf({ source: moved, to }, port);
        if (change?.delta.kind === "closed") changes = [...changes, change];
      }
      if (!("front" in to) && to.kind !== "pod") continue;
      for (const source of from.others) if (source.kind !== "service") changes = this.#with(changes, source, to, port);
    }
    if (allAsBefore) this.#receivesAlike[-1 - server] = port;
    return changes;
  }

  /** Whether the input has it. */
  has(end: End): boolean {
    return this.#resolve(end).receivers.length > 0;
  }

  #with(changes: readonly Change[], source: Place, to: Place | Dial, port: number): readonly Change[] {
    const change = this.#changeOf({ source, to }, port);
    return change ? [...changes, change] : changes;
  }

  #changeOf(given: Witness, port: number): Change | undefined {
    const { before: sdn, after: ovn } = this.sides;
    const packet = new Packet(port);
    const tried = this.withFewBackends(given);
    const before = outcomeOf(sdn, tried, packet);
    const named = before.gate === "firewall" && this.#byName(given);
    if (named) return this.#changeOf(named, port);
    const after = outcomeOf(ovn, tried, packet);
    const delta = deltaBetween(before, after, routeOf(tried));
    return delta && { source: given.source, to: given.to, delta, before, after };
  }

  /** The address was in use though the firewall denies it, so it is one of the names that the firewall allows. */
  #byName({ source, to }: Witness): Witness | undefined {
    if (!source.member || "front" in to || to.kind !== "outside" || to.name) return undefined;
    const { outsideRules } = this.sides.before.outbound(source.member);
    const name = outsideRules.find((rule) => rule.name && rule.origin.action === "Allow")?.name;
    return name === undefined ? undefined : { source, to: outside(to.ip, name) };
  }

  /** As few as give the same outcome as all. */
  withFewBackends(given: Witness): Witness {
    const { source, to } = given;
    if (!("front" in to) || to.targets.length <= FEW_BACKENDS) return given;
    const exits = source.member ? this.sides.before.exits(source.member).map(({ host }) => host) : [];
    const targets = this.#backendsOf(to).near([source.host ?? to.entry, to.entry, ...exits]);
    return { source, to: { ...to, targets } };
  }

  #backendsOf({ service, targets }: Dial): Backends {
    // Only the Service and the targets of a listener bear on its backends.
    const listener = { service, targets, port: 0, nodePort: undefined, externalIps: [] };
    return cached(this.#backends, targets, () => new Backends(this.#survey, listener));
  }

  /** As in the sweeps: most flows are between pods whose rules stay as they are. */
  #receivesAsBefore(to: Place | Dial, port: number): boolean {
    const { inbound, classes, vxlanPort } = this.#survey;
    if (vxlanPort.has(port)) return false;
    if (!("front" in to)) return to.kind === "pod" && inbound.of(classes.of(to.member).index).pods.unchanged;
    if (to.front !== "clusterIP" || to.service.spec.internalTrafficPolicy === "Local") return false;
    const backends = this.#backendsOf(to);
    const isPlain = backends.onlyPods && !this.sides.before.masqueradesAll;
    return isPlain && backends.classes.every((index) => inbound.of(index).pods.unchanged);
  }

  /** A pod on each node that has a part in the flow, and one that is on none of them. */
  #placements(alike: Alike, to: Place | Dial): readonly PodPlace[] {
    const { pods } = alike;
    if (pods.length === 1) return pods;
    const isDial = "front" in to;
    // A Local Service has a backend on some nodes only.
    if (
      isDial &&
      (to.service.spec.internalTrafficPolicy === "Local" || to.service.spec.externalTrafficPolicy === "Local")
    )
      return pods;
    const exits = this.sides.before.exits((pods[0] as PodPlace).member).map(({ host }) => host);
    const dialled = isDial ? to.at.host : to.kind === "node" ? to.host : undefined;
    const hosts = dialled ? [dialled, ...exits] : exits;
    // The first may be the only backend, and a pod is never stopped on its way to itself.
    if (hosts.length === 0) return pods.slice(0, isDial ? 2 : 1);
    alike.byHost ??= indexBy(pods, ({ host }) => host);
    const elsewhere = pods.find(({ host }) => !hosts.includes(host));
    return [elsewhere, ...hosts.map((host) => alike.byHost?.get(host))].filter((pod) => pod !== undefined);
  }

  /** The migration replaces pods, and one may then run on the very node that it dials. */
  #movedTo({ pods }: Alike, to: Place | Dial): PodPlace | undefined {
    const at = "front" in to ? to.at : to;
    const { member } = pods[0] as PodPlace;
    if (at.kind !== "node" || (at.host.node && isControlPlane(at.host.node))) return undefined;
    const stays = (member.pod && !controllerOf(member.pod)) || pods.some(({ host }) => host === at.host);
    return stays ? undefined : atPod(twinOf(member), at.host);
  }

  #resolve(end: End): Resolved {
    if (end >= 0) {
      const others = [this.sides.world.cluster.placeAt(end)];
      return { alike: [], others, receivers: others };
    }
    const known = this.#resolved[-1 - end];
    if (known) return known;
    const found = this.#sorted(this.endpoints.all(parseEndpoint(this.table.nameOf(end))));
    this.#resolved[-1 - end] = found;
    this.#sendsAlike[-1 - end] = +(found.others.length === 0 && found.alike.every((one) => one.sendsAsBefore));
    return found;
  }

  #sorted(given: readonly Endpoint[]): Resolved {
    const { classes, outbound } = this.#survey;
    const { workloads } = this.endpoints;
    const ends = given.flatMap((end): Endpoint[] =>
      end.kind === "service" && !hasClusterIp(end.service) ? behind(end) : [end],
    );
    const others = ends.filter((end) => end.kind !== "pod");
    const kinds = groupBy(
      ends.filter((end) => end.kind === "pod"),
      ({ member }) => `${classes.of(member).index} ${member.pod ? workloads.lastingName(member.pod) : member.index}`,
    );
    const alike = Array.from(kinds.values(), (pods) => ({
      pods: compact(pods),
      sendsAsBefore: outbound.of(classes.of((pods[0] as PodPlace).member).index).pods.unchanged,
    }));
    // A twin, since a pod can always reach itself. A node always reaches its own pods, so two nodes are tried.
    const receivers = alike.flatMap(({ pods }) =>
      [pods[0], pods.find(({ host }) => host !== pods[0]?.host)].flatMap((pod) =>
        pod ? atPod(twinOf(pod.member), pod.host) : [],
      ),
    );
    return { alike, others, receivers: compact([...receivers, ...others]) };
  }
}
