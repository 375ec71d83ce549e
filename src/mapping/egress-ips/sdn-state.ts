import { type Cidr, contains, parseCidrs, parseIp } from "../../model/addresses.ts";
import { append } from "../../model/collections.ts";
import type { HostSubnet, NetNamespace } from "../../model/objects/sdn.ts";
import type { Context, Tenant } from "../context.ts";
import type { Host } from "../nodes.ts";
import { hasHostBits } from "../ranges.ts";
import { releaseHas } from "../tables.ts";
import { place } from "./placement.ts";

/** A node with egress settings. With `cidrs` it is automatic, and `listed` is only the controller's last word. */
export interface EgressNode {
  readonly host: Host;
  readonly cidrs: readonly Cidr[];
  readonly listed: readonly number[];
  /** The SDN ignores a HostSubnet whole when any egress entry of it is invalid. */
  readonly valid: boolean;
}

export interface EgressAddress {
  readonly address: number;
  /** The nodes that the SDN may put it on. */
  readonly homes: readonly EgressNode[];
  readonly contested: boolean;
  /** Why traffic does not leave by it today. */
  readonly idle: string | undefined;
}

export interface TenantEgress {
  readonly tenant: Tenant;
  readonly addresses: readonly EgressAddress[];
  readonly agreed: boolean;
}

function addressesOf({ egressIPs }: HostSubnet | NetNamespace): number[] {
  return [...new Set((egressIPs ?? []).flatMap((text) => parseIp(text) ?? []))];
}

export function egressNodes({ objects, nodes }: Context): EgressNode[] {
  return objects.HostSubnet.flatMap((subnet) => {
    const { egressCIDRs = [], egressIPs = [], metadata } = subnet;
    const host = nodes.hosts.get(metadata.name);
    if (!host || egressCIDRs.length + egressIPs.length === 0) return [];
    const cidrs = parseCidrs(egressCIDRs);
    const listed = addressesOf(subnet);
    const fitsCloud =
      !host.cloud ||
      (listed.length <= host.capacity && listed.every((ip) => !host.subnet || contains(host.subnet, ip)));
    const readable = cidrs.length === egressCIDRs.length && !egressCIDRs.some(hasHostBits);
    return { host, cidrs, listed, valid: fitsCloud && readable && (subnet.host ?? metadata.name) === metadata.name };
  });
}

/** What each tenant asks for, and which of it works today. A node that is down for now is taken to come back. */
export function tenantEgress(context: Context, nodes: readonly EgressNode[]): TenantEgress[] {
  const valid = nodes.filter((node) => node.valid);
  const listedOn = new Map<number, EgressNode[]>();
  for (const node of valid) for (const address of node.listed) append(listedOn, address, node);
  const asking = context.tenants
    .filter(({ members }) => members.some(({ egressIPs }) => egressIPs?.length))
    .map((tenant) => ({ tenant, requested: [...new Set(tenant.members.flatMap(addressesOf))] }));
  const claims = new Map<number, Tenant[]>();
  for (const { tenant, requested } of asking) for (const address of requested) append(claims, address, tenant);
  const spreads = releaseHas(context.facts.version, "sdnEgressIpSpreading");

  return asking.map(({ tenant, requested }) => {
    const entries = requested.map((address) => {
      const holders = listedOn.get(address) ?? [];
      const pinned = holders.filter(({ cidrs }) => cidrs.length === 0);
      const pool = valid.filter((node) => node.cidrs.some((cidr) => contains(cidr, address)) || holders.includes(node));
      const homes = pinned.length > 0 ? holders : pool;
      const candidates = (holders.length > 0 ? holders : homes).map(({ host }) => host);
      return { address, owner: tenant, holders, homes, candidates };
    });
    // An input may lack the controller's assignments, so work out what it would add to those that it shows.
    const assigned = place([
      ...entries.filter(({ holders }) => holders.length === 1),
      ...entries.filter(({ holders }) => holders.length === 0),
    ]);
    let active = 0;
    const addresses = entries.map((entry) => {
      const { address, holders, homes } = entry;
      const idle =
        homes.length === 0
          ? "no valid HostSubnet offers it"
          : holders.length > 1
            ? "several nodes list it"
            : entries.some((other) => other !== entry && other.holders.length === 1 && other.holders[0] === holders[0])
              ? "its node lists another egress IP of the same project"
              : !assigned.has(entry)
                ? "no node is free for it, since a node hosts one egress IP of a project"
                : active++ > 0 && !spreads
                  ? "this release uses only the first egress IP that works"
                  : undefined;
      return { address, homes, contested: (claims.get(address)?.length ?? 0) > 1, idle };
    });
    return {
      tenant,
      addresses,
      agreed: tenant.members.every((member) => addressesOf(member).length === requested.length),
    };
  });
}
