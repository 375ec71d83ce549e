// What openshift-sdn 4.16 enforces, as OpenFlow matches. reg0 holds the sender's VNID.
import { masked, without } from "../common/net.ts";
import { inNamespace, isLive, namespacesOf, rulesOf, selects } from "../common/objects.ts";

export function vnidOf(view, namespace: string): number | undefined {
  return view.mode === "subnet" ? 0 : view.netNamespaces.find(({ netname }) => netname === namespace)?.netid;
}

function peerMatches(view, policy, peer, direction: string): string[] {
  const field = direction === "Ingress" ? "nw_src" : "nw_dst";
  if (peer.ipBlock) return without(peer.ipBlock.cidr, peer.ipBlock.except ?? []).map((cidr) => `${field}=${cidr}`);
  const isEmpty = (selector) => Object.values(selector ?? {}).every((part) => Object.keys(part).length === 0);
  if (!peer.podSelector && isEmpty(peer.namespaceSelector)) return [""];

  const namespaces = namespacesOf(peer, policy, view.namespaces);
  // Whole namespaces are matched by VNID, and all that comes from a host has VNID 0.
  if (direction === "Ingress" && (!peer.podSelector || (!peer.namespaceSelector && isEmpty(peer.podSelector)))) {
    const vnids = namespaces.map((name) => (name === "openshift-host-network" ? 0 : vnidOf(view, name)));
    return vnids.filter((vnid) => vnid !== undefined).map((vnid) => `reg0=${vnid}`);
  }
  return namespaces
    .flatMap((name) => inNamespace(view.pods, name))
    .filter((pod) => isLive(pod) && !pod.spec.hostNetwork && pod.status.podIP && selects(peer.podSelector ?? {}, pod))
    .map((pod) => `${field}=${pod.status.podIP}`);
}

function portMatches({ protocol, port, endPort = port }): string[] {
  const name = protocol.toLowerCase();
  if (port === undefined) return [name];
  if (typeof port === "string") return [];
  const matches = [];
  for (let start = port; start <= endPort; ) {
    let size = start & -start;
    while (start + size - 1 > endPort) size /= 2;
    matches.push(`${name},tp_dst=${start}/${0x10000 - size}`);
    start += size;
  }
  return matches;
}

/** The matches of what a pod may receive ("Ingress") or send ("Egress"); undefined if that is everything. */
export function allowedFor(view, pod, direction: string): string[] | undefined {
  if (view.mode === "multitenant" && direction === "Ingress") {
    const vnid = vnidOf(view, pod.metadata.namespace);
    return vnid === 0 ? undefined : ["ip,reg0=0", `ip,reg0=${vnid}`];
  }
  if (view.mode !== "networkpolicy") return undefined;
  const policies = inNamespace(view.policies, pod.metadata.namespace).filter(
    (policy) => rulesOf(policy, direction) && selects(policy.spec.podSelector, pod),
  );
  if (policies.length === 0) return undefined;
  return policies.flatMap((policy) => {
    const matches = rulesOf(policy, direction).flatMap(({ peers, ports }) => {
      const who = peers.length > 0 ? peers.flatMap((peer) => peerMatches(view, policy, peer, direction)) : [""];
      const what = ports.length > 0 ? ports.flatMap(portMatches) : ["ip"];
      return what.flatMap((port) => who.map((peer) => `${port},${peer}`));
    });
    // The real one discards the rules of so large a policy, which then only isolates.
    return matches.length < 10_000 ? matches : [];
  });
}

/** A VNID's egress firewall, as `{ cidr, allow }` in order. Names are not resolved, and so match nothing. */
export function firewallOf(view, vnid: number) {
  if (vnid === 0) return [];
  const members = view.netNamespaces.filter(({ netid }) => netid === vnid);
  const policies = members
    .flatMap(({ netname }) => inNamespace(view.firewalls, netname))
    .filter(({ spec }) => spec.egress?.length);
  if (policies.length === 0) return [];
  if (policies.length > 1 || members.length > 1) return [{ cidr: "0.0.0.0/0", allow: false }];
  return policies[0].spec.egress
    .filter(({ to }) => to.cidrSelector)
    .map(({ type, to: { cidrSelector } }) => ({
      cidr: cidrSelector === "0.0.0.0/32" ? "0.0.0.0/0" : masked(cidrSelector),
      allow: type === "Allow",
    }));
}

/** For each VNID that asks for egress IPs, the usable ones with their HostSubnets. With none, its traffic is dropped. */
export function egressIpsOf(view): Map<number, { ip: string; subnet }[]> {
  const asking = view.mode === "subnet" ? [] : view.netNamespaces.filter(({ egressIPs }) => egressIPs?.length);
  const usable = ({ netid, egressIPs }) => {
    const isContested = (ip) => asking.some((other) => other.netid !== netid && other.egressIPs.includes(ip));
    if (egressIPs.some(isContested)) return [];
    return egressIPs.flatMap((ip) => {
      const [subnet, another] = view.hostSubnets.filter((each) => each.egressIPs?.includes(ip));
      const isAlone = subnet?.egressIPs.filter((hosted) => egressIPs.includes(hosted)).length === 1;
      return isAlone && !another ? [{ ip, subnet }] : [];
    });
  };
  return new Map(asking.map((netNamespace) => [netNamespace.netid, usable(netNamespace)]));
}
