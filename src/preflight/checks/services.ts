import { withEdits } from "../../model/changes.ts";
import { groupBy } from "../../model/collections.ts";
import type { Finding } from "../../model/findings.ts";
import { WORKLOAD_KINDS } from "../../model/kinds.ts";
import { isPlatformName } from "../../model/names.ts";
import type { Service } from "../../model/objects/core.ts";
import { controllerOf, type KubeObject, pathOf, refOf } from "../../model/objects/meta.ts";
import { directionsOf, type NetworkPolicy } from "../../model/objects/policy.ts";
import {
  containersOf,
  hasFinished,
  hasHostPort,
  type Pod,
  type PodSpec,
  templateOf,
} from "../../model/objects/workloads.ts";
import { type Labels, matches } from "../../model/selectors.ts";
import { targetHas } from "../../tables/mapping.ts";
import { about, type CheckInput } from "../check.ts";

const IDLED = "idling.alpha.openshift.io/idled-at";
/** Kubernetes' default, and the most that OVN can store. */
const AFFINITY_SECONDS = { usual: 10_800, most: 65_535 };

function isTenants({ metadata }: KubeObject): boolean {
  return !isPlatformName(metadata.namespace);
}

function nodePortsOnVips(input: CheckInput): Finding[] {
  const { Service, Pod } = input.snapshot.objects;
  if (targetHas(input, "nodePortOnEveryAddress") || input.network.routingViaHost) return [];
  const vips = [
    ...input.addresses.filter(({ kind }) => kind === "vip").map(({ address, owner }) => `${owner}: ${address}`),
    // The installer's own API and ingress VIPs, and those of keepalived's operator.
    ...Pod.filter(({ spec }) => spec.hostNetwork && spec.containers?.some(({ name }) => name === "keepalived")).map(
      ({ metadata }) => `Namespace/${metadata.namespace}: keepalived`,
    ),
  ];
  const exposed = Service.filter(({ spec }) => spec.ports?.some(({ nodePort }) => nodePort));
  return about(vips.length > 0 ? exposed : [], "NODEPORT_ON_VIP", {
    message:
      "The SDN serves a NodePort on every address of a node. Before 4.14 OVN serves it only on the node's own address, so clients that dial these Services' NodePorts at a virtual IP are cut off.",
    fix: "If any client does, set `routingViaHost: true` in migrate.yaml, or add the virtual IP to the Service's externalIPs and dial the Service's port, or upgrade to 4.14 first.",
    details: vips,
  });
}

function deniesItself(pod: Pod, { spec }: Service, policies: readonly NetworkPolicy[], home: Labels): boolean {
  const { labels } = pod.metadata;
  const isolating = policies.filter(
    (one) => directionsOf(one).includes("Ingress") && matches(one.spec.podSelector, labels),
  );
  const rules = isolating
    .flatMap((policy) => policy.spec.ingress ?? [])
    .filter(
      ({ from }) =>
        from?.some(
          ({ ipBlock, podSelector = {}, namespaceSelector = {} }) =>
            !ipBlock && matches(podSelector, labels) && matches(namespaceSelector, home),
        ) ?? true,
    );
  const isOpen = (target: number | string): boolean =>
    rules.some(
      ({ ports }) =>
        ports?.some(
          ({ port, endPort }) =>
            typeof port !== "number" || typeof target !== "number" || (port <= target && target <= (endPort ?? port)),
        ) ?? true,
    );
  return isolating.length > 0 && !(spec.ports ?? []).every(({ port, targetPort }) => isOpen(targetPort ?? port));
}

function hairpins(input: CheckInput): Finding[] {
  if (targetHas(input, "hairpinAllowed")) return [];
  const { Service, Pod, NetworkPolicy, Namespace } = withEdits(input.snapshot, input.changes).objects;
  const pods = groupBy(Pod, ({ metadata }) => metadata.namespace);
  const policies = groupBy(NetworkPolicy, ({ metadata }) => metadata.namespace);
  const homes = new Map(Namespace.map(({ metadata }) => [metadata.name, metadata.labels ?? {}]));
  const denied = Service.filter(isTenants).filter((service) => {
    const { namespace = "" } = service.metadata;
    const { selector: matchLabels, clusterIP } = service.spec;
    const own = policies.get(namespace);
    if (!own || !matchLabels || clusterIP === "None") return false;
    const backend = pods
      .get(namespace)
      ?.find((pod) => !pod.spec.hostNetwork && matches({ matchLabels }, pod.metadata.labels));
    return backend !== undefined && deniesItself(backend, service, own, homes.get(namespace) ?? {});
  });
  return about(denied, "HAIRPIN_POLICED", {
    message:
      "Under the SDN a pod can always reach itself through its own Service. OVN on 4.12 applies NetworkPolicy to that, and no policy lets these Services' pods in to themselves.",
    fix: "If they call their own Service, add an ingress rule whose podSelector selects them, or upgrade to 4.13 first.",
  });
}

function hostPorts({ snapshot: { objects } }: CheckInput): Finding[] {
  const portsOf = (spec: PodSpec | undefined): number[] =>
    spec?.hostNetwork
      ? []
      : containersOf(spec).flatMap(({ ports = [] }) => ports.flatMap(({ hostPort }) => hostPort || []));
  const users = [
    ...WORKLOAD_KINDS.flatMap((kind) => objects[kind])
      .filter(({ spec }) => spec.replicas !== 0)
      .map((object) => ({ object, ports: portsOf(templateOf(object)?.spec) })),
    ...objects.Pod.filter((pod) => hasHostPort(pod.spec) && !hasFinished(pod)).map((object) => ({
      object,
      ports: portsOf(object.spec),
    })),
  ].filter(({ object, ports }) => ports.length > 0 && isTenants(object));
  const refs = new Set(users.map(({ object }) => refOf(object)));
  const topmost = users.filter(({ object }) => {
    const owner = controllerOf(object);
    return !owner || !refs.has(`${owner.kind}/${object.metadata.namespace}/${owner.name}`);
  });
  return about(
    topmost.map(({ object }) => object),
    "HOST_PORT_SOURCE",
    {
      message:
        "Under OVN, what arrives at a hostPort reaches the pod from an address of its own node. The pod no longer sees the client's address, and no NetworkPolicy can keep a client out.",
      fix: "If either matters, expose the pod through a Service with `externalTrafficPolicy: Local`, or filter the port outside the cluster.",
      details: topmost.map(({ object, ports }) => `${refOf(object)}: hostPort ${ports.join(", ")}`),
    },
  );
}

function sessionAffinity({ snapshot }: CheckInput): Finding[] {
  const sticky = snapshot.objects.Service.filter((one) => one.spec.sessionAffinity === "ClientIP" && isTenants(one));
  const secondsOf = ({ spec }: Service): number =>
    spec.sessionAffinityConfig?.clientIP?.timeoutSeconds ?? AFFINITY_SECONDS.usual;
  return about(sticky, "SESSION_AFFINITY", {
    message: `These Services keep each client on one pod. OVN is reported to drop the first packet of every such session, which delays a TCP client by about a second and loses a UDP datagram. It also cuts a timeout to ${AFFINITY_SECONDS.most} seconds.`,
    fix: "If their clients cannot bear that, remove sessionAffinity where the pods keep no state for a client, or on a recent 4.14 or later set its timeoutSeconds to 86400, which OVN takes for no timeout and serves without the loss.",
    details: sticky.map((service) => `${refOf(service)}: ${secondsOf(service)} s`),
  });
}

function idledServices({ snapshot: { objects }, strategy }: CheckInput): Finding[] {
  if (strategy !== "direct") return [];
  const isIdled = ({ metadata }: KubeObject): boolean => metadata.annotations?.[IDLED] !== undefined;
  const idled = new Set([...objects.Service, ...objects.Endpoints].filter(isIdled).map(pathOf));
  return about(
    objects.Service.filter((service) => idled.has(pathOf(service))),
    "IDLED_SERVICE",
    {
      message:
        "These Services are idled: the SDN starts their pods when a client connects. The OVN that the direct strategy installs refuses the connection, and never wakes them.",
      fix: "Scale their workloads up before the run, and stop whatever runs `oc idle`.",
    },
  );
}

/** Ways into a pod that OVN treats differently, and that the flows do not show. */
export function servicesBehaveAlike(input: CheckInput): Finding[] {
  if (input.facts.plugin === "ovn") return [];
  return [nodePortsOnVips, hairpins, hostPorts, sessionAffinity, idledServices].flatMap((check) => check(input));
}
