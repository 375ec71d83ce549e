import { parseIp } from "./addresses.ts";
import { compareText } from "./collections.ts";
import { LOCAL_WITH_FALLBACK } from "./names.ts";
import type {
  EndpointPort,
  EndpointSlice,
  Endpoints,
  Protocol,
  Service,
  ServicePort,
  TargetRef,
} from "./objects/core.ts";
import { pathOf } from "./objects/meta.ts";
import type { Objects } from "./snapshot.ts";

const SERVICE_NAME_LABEL = "kubernetes.io/service-name";

/** One IPv4 address and port behind a Service. */
export interface Backend {
  readonly ip: string;
  /** The target port. */
  readonly port: number;
  readonly protocol: Protocol;
  /** The name of the Service port that it serves; empty for an unnamed one. */
  readonly portName: string;
  readonly ready: boolean;
  /** It answers, even if it is shutting down. Only slices say so. */
  readonly serving?: boolean;
  readonly nodeName: string | undefined;
  /** The name of the pod that holds the address. That pod may be on the host network. */
  readonly pod: string | undefined;
  /** The Endpoints or EndpointSlice that lists it. */
  readonly listedIn: Endpoints | EndpointSlice;
}

/** Backends by the Service's "namespace/name", ready or not. */
export type BackendIndex = ReadonlyMap<string, readonly Backend[]>;

const indexes = new WeakMap<Endpoints[], { slices: EndpointSlice[]; index: BackendIndex }>();

/**
 * Both plugins read EndpointSlices, so Endpoints count only for a Service that has no slice.
 * The index is made once for a snapshot, however many callers ask.
 */
export function backendIndex(objects: Pick<Objects, "Endpoints" | "EndpointSlice">): BackendIndex {
  const known = indexes.get(objects.Endpoints);
  if (known?.slices === objects.EndpointSlice) return known.index;
  const index = new Map<string, Backend[]>();
  for (const slice of objects.EndpointSlice) {
    const name = slice.metadata.labels?.[SERVICE_NAME_LABEL];
    if (name === undefined) continue;
    const path = `${slice.metadata.namespace}/${name}`;
    const found = index.get(path) ?? [];
    for (const { addresses, conditions, nodeName, targetRef } of slice.endpoints ?? []) {
      // Consumers use only the first address of an endpoint.
      const address = { ip: addresses[0] ?? "", nodeName, targetRef };
      addBackends(found, address, slice.ports, conditions?.ready !== false, slice, conditions?.serving);
    }
    if (found.length > 0) index.set(path, found);
  }
  for (const endpoints of objects.Endpoints) {
    const path = pathOf(endpoints);
    if (index.has(path)) continue;
    const found: Backend[] = [];
    for (const { addresses = [], notReadyAddresses = [], ports } of endpoints.subsets ?? []) {
      for (const address of addresses) addBackends(found, address, ports, true, endpoints);
      for (const address of notReadyAddresses) addBackends(found, address, ports, false, endpoints);
    }
    index.set(path, found);
  }
  for (const backends of index.values()) backends.sort((a, b) => compareText(a.ip, b.ip) || a.port - b.port);
  indexes.set(objects.Endpoints, { slices: objects.EndpointSlice, index });
  return index;
}

function addBackends(
  backends: Backend[],
  { ip, nodeName, targetRef }: { ip: string; nodeName?: string; targetRef?: TargetRef },
  ports: readonly EndpointPort[] | undefined,
  ready: boolean,
  listedIn: Endpoints | EndpointSlice,
  serving?: boolean,
): void {
  if (parseIp(ip) === undefined) return;
  const pod = targetRef?.kind === "Pod" ? targetRef.name : undefined;
  for (const { name = "", protocol = "TCP", port } of ports ?? []) {
    if (port !== undefined)
      backends.push({ ip, port, protocol, portName: name, ready, serving, nodeName, pod, listedIn });
  }
}

/** The ready backends of the Service, or of one of its ports. */
export function backendsOf(index: BackendIndex, service: Service, port?: ServicePort): Backend[] {
  return (index.get(pathOf(service)) ?? []).filter(
    ({ ready, portName, protocol }) =>
      ready && (!port || (portName === (port.name ?? "") && protocol === (port.protocol ?? "TCP"))),
  );
}

/** Whether the plugins balance it at all: headless and ExternalName Services exist only in DNS. */
export function hasClusterIp({ spec }: Service): boolean {
  return spec.type !== "ExternalName" && spec.clusterIP !== "None";
}

/** The Service's externalIPs and load balancer addresses. */
export function externalIpsOf({ spec, status }: Service): string[] {
  const balanced = (status?.loadBalancer?.ingress ?? []).flatMap(({ ip }) => ip ?? []);
  return [...new Set([...(spec.externalIPs ?? []), ...balanced])].filter((ip) => parseIp(ip) !== undefined);
}

/** Whether it asks that a node with no backend of its own serve outside clients as under the policy Cluster. */
export function asksForFallback({ metadata, spec }: Service): boolean {
  return spec.externalTrafficPolicy === "Local" && metadata.annotations?.[LOCAL_WITH_FALLBACK] !== undefined;
}
