import type { Cause } from "../codes.ts";
import { DNS_PORTS } from "../ports.ts";
import { NOTHING, Ranges } from "../ranges.ts";
import type { Target } from "../services.ts";
import type { World } from "../world.ts";
import { changeOf } from "./change.ts";
import { holds } from "./nodes.ts";
import type { End, Hit } from "./survey.ts";

const API_SERVICE = "default/kubernetes";
const BLOCKING: readonly Cause[] = ["firewall", "policy", "egress-ip-dropped"];

function portsOf(targets: readonly Target[]): Ranges {
  return Ranges.ofValues(targets.map(({ port }) => port));
}

function includes(end: End, { place: { host, ip } }: Target): boolean {
  if ("nodes" in end) return !!host && end.nodes.some((cell) => holds(cell, host));
  return "spans" in end && !host && end.spans.some(({ first, last }) => first <= ip && ip <= last);
}

/**
 * A plan keeps Services and the node's resolver reachable by allowing their addresses, which is wider than what the
 * SDN did. Gives a function that names such openings for what they are.
 */
export function allowanceNamer({ services }: World): (hit: Hit) => Hit[] {
  const foreign = services.listeners.flatMap(({ targets }) => targets.filter(({ place }) => !place.member));
  const api = services.byPath.get(API_SERVICE)?.listeners.flatMap(({ targets }) => targets) ?? [];
  const [apiPorts, backendPorts] = [portsOf(api), portsOf(foreign)];
  const allowed = backendPorts.or(DNS_PORTS);
  return (hit) => {
    const { change, ports, from, to, witness } = hit;
    const outward = "pods" in from && !("front" in witness.to) && witness.to.kind !== "pod";
    if (!outward || !BLOCKING.includes(change.cause)) return [hit];
    const dns = "nodes" in to ? ports.and(DNS_PORTS) : NOTHING;
    if (change.kind === "closed" && dns === ports) return [{ ...hit, change: changeOf("closed", "node-dns") }];
    if (change.kind !== "opened" || !ports.minus(allowed).empty) return [hit];
    const toApi = api.some((target) => includes(to, target)) ? ports.and(apiPorts).minus(dns) : NOTHING;
    const shares: [Cause, Ranges][] = [
      ["node-dns", dns],
      ["api-servers", toApi],
      ["backend-addresses", ports.minus(dns).minus(toApi)],
    ];
    return shares.flatMap(([cause, share]) =>
      share.empty ? [] : { ...hit, change: changeOf("opened", cause), ports: share },
    );
  };
}
