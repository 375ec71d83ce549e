import { parseIp } from "../../model/addresses.ts";
import {
  asksForFallback,
  type Backend,
  backendIndex,
  backendsOf,
  externalIpsOf,
  hasClusterIp,
} from "../../model/backends.ts";
import { joined } from "../../model/collections.ts";
import { matching } from "../../model/label-index.ts";
import type { Service, ServicePort } from "../../model/objects/core.ts";
import { type KubeObject, pathOf } from "../../model/objects/meta.ts";
import { containersOf } from "../../model/objects/workloads.ts";
import { anyOf, denied, type Outcome, type Packet, type TraceLine } from "../packet.ts";
import { decodePort, portCode } from "../ports.ts";
import type { Inventory } from "./inventory.ts";
import { atPod, type Host, type Member, nameOf, type Place } from "./places.ts";

export interface Target {
  readonly place: Place;
  /** As `portCode` gives it. */
  readonly port: number;
  readonly listedIn: KubeObject | undefined;
  /** Its entry names its node. Only then does a traffic policy count it as local there. */
  readonly hasNode: boolean;
}

/** One port of a Service, with its ready backends. */
export interface Listener {
  readonly service: Service;
  readonly port: number;
  readonly nodePort: number | undefined;
  readonly externalIps: readonly number[];
  readonly targets: readonly Target[];
}

/** A connection to a Service, by one of its addresses. */
export interface Dial {
  readonly front: "clusterIP" | "nodePort" | "external";
  readonly service: Service;
  readonly targets: readonly Target[];
  /** The node of a NodePort, or the external address. */
  readonly at: Place;
  /** The node that takes an outside client's packet. */
  readonly entry: Host;
}

/** The Services, by the addresses and ports on which they listen. */
export class Services {
  readonly listeners: Listener[] = [];
  readonly byPath = new Map<string, { service: Service; listeners: Listener[] }>();
  private readonly byNodePort = new Map<number, Listener>();
  private readonly byAddress = new Map<string, Listener>();

  constructor(private readonly cluster: Inventory) {
    const { objects } = cluster.snapshot;
    const index = backendIndex(objects);
    const exported = objects.Endpoints.length + objects.EndpointSlice.length > 0;
    for (const service of objects.Service) {
      const externalIps = externalIpsOf(service).flatMap((ip) => parseIp(ip) ?? []);
      const listeners = (service.spec.ports ?? []).map((port) => ({
        service,
        port: portCode(port.protocol, port.port),
        nodePort: port.nodePort ? portCode(port.protocol, port.nodePort) : undefined,
        externalIps,
        targets: exported
          ? joined(backendsOf(index, service, port), (backend) => this.targetsOf(service, backend))
          : this.selectedBy(service, port),
      }));
      this.byPath.set(pathOf(service), { service, listeners });
      if (hasClusterIp(service)) for (const listener of listeners) this.register(listener);
    }
  }

  /** The Service that takes a packet for this place and port. */
  dialAt(at: Place, port: number): Dial | undefined {
    const entry = at.host ?? this.cluster.someWorker;
    const byAddress = this.byAddress.get(`${at.ip}:${port}`);
    const listener = byAddress ?? (at.kind === "node" ? this.byNodePort.get(port) : undefined);
    if (!listener) return undefined;
    const front = !byAddress ? "nodePort" : listener.externalIps.includes(at.ip) ? "external" : "clusterIP";
    return { front, service: listener.service, targets: listener.targets, at, entry };
  }

  private register(listener: Listener): void {
    this.listeners.push(listener);
    if (listener.nodePort !== undefined) this.byNodePort.set(listener.nodePort, listener);
    for (const ip of [parseIp(listener.service.spec.clusterIP), ...listener.externalIps]) {
      if (ip !== undefined) this.byAddress.set(`${ip}:${listener.port}`, listener);
    }
  }

  private targetsOf(service: Service, backend: Backend): [Target] | [] {
    const { cluster } = this;
    const ip = parseIp(backend.ip) as number;
    let place = cluster.placeAt(ip);
    if (place.kind === "outside" && cluster.serviceNetwork.has(ip)) return [];
    if (place.kind === "outside" && cluster.podNetwork.has(ip)) {
      // Its pod is not in the input, but it has the labels by which the Service chose it.
      const { namespace = "" } = service.metadata;
      const host = cluster.hostOf(backend.nodeName);
      const name = backend.pod ?? backend.ip;
      place = atPod(cluster.add({ kind: "pod", namespace, name, labels: service.spec.selector, ip, host }));
    }
    const hasNode = !!place.host && (backend.nodeName ?? backend.pod) !== undefined;
    return [{ place, port: portCode(backend.protocol, backend.port), listedIn: backend.listedIn, hasNode }];
  }

  /** What the endpoints controller would list. */
  private selectedBy({ metadata, spec }: Service, port: ServicePort): Target[] {
    if (!spec.selector) return [];
    const members = this.cluster.membersIn.get(metadata.namespace ?? "") ?? [];
    return matching({ matchLabels: spec.selector }, members, ({ labels }) => labels).flatMap((member) => {
      const number = member.pod && targetPort(member, port);
      return number
        ? { place: atPod(member), port: portCode(port.protocol, number), listedIn: undefined, hasNode: true }
        : [];
    });
  }
}

function targetPort({ pod }: Member, { port, targetPort = port }: ServicePort): number | undefined {
  if (typeof targetPort === "number") return targetPort;
  return containersOf(pod?.spec)
    .flatMap(({ ports }) => ports ?? [])
    .find(({ name }) => name === targetPort)?.containerPort;
}

function isWithin(scope: Host | "any node", { place, hasNode }: Target): boolean {
  return hasNode && (scope === "any node" || place.host === scope);
}

/** Follows the packet to each backend that it may draw. With a host, only to those on it. */
export function balance(
  { service, targets }: Dial,
  only: Host | "any node" | undefined,
  packet: Packet,
  follow: (backend: Place, packet: Packet) => Outcome,
): Outcome {
  const eligible = only ? targets.filter((target) => isWithin(only, target)) : targets;
  const outcome = anyOf(eligible, ({ place, port }) => {
    packet.trace?.push({
      text: `Service ${pathOf(service)} sends it to ${nameOf(place)}, port ${decodePort(port).port}`,
    });
    return follow(place, packet.translated(port));
  });
  if (outcome) return outcome;
  const text = only
    ? `its traffic policy is Local, and ${only === "any node" ? "no node has a" : `node ${only.name} has no`} backend`
    : "it has no ready backend";
  return denied("no-backend", packet, `Service ${pathOf(service)} refuses it: ${text}`, service);
}

/** The node to whose backends a client on `host` is confined when it dials the ClusterIP. */
export function internalScope({ front, service }: Dial, host: Host): Host | undefined {
  return front === "clusterIP" && service.spec.internalTrafficPolicy === "Local" ? host : undefined;
}

export function keepsClientAddress({ front, service }: Dial): boolean {
  return front !== "clusterIP" && service.spec.externalTrafficPolicy === "Local";
}

/** A load balancer sends a client of such a Service only to nodes that have a backend. */
export function externalScope({ front, at, entry }: Dial): Host | "any node" {
  return front === "nodePort" || at.host ? entry : "any node";
}

/** Whether OpenShift's builds pass an outside client on to other nodes, though the traffic policy is Local. */
export function needsFallback(dial: Dial): boolean {
  if (dial.front === "clusterIP" || dial.targets.length === 0 || !asksForFallback(dial.service)) return false;
  const scope = externalScope(dial);
  return !dial.targets.some((target) => isWithin(scope, target));
}

export function fallbackStep({ service, entry }: Dial): TraceLine {
  return { text: `node ${entry.name} has no backend of Service ${pathOf(service)}, and falls back to all of them` };
}
