import { append } from "../../model/collections.ts";
import { SDN_MULTICAST } from "../../model/names.ts";
import type { NetNamespace } from "../../model/objects/sdn.ts";

export const GLOBAL = 0;

/** The namespaces that share a netid. */
export interface Tenant {
  readonly netid: number;
  readonly members: readonly NetNamespace[];
  readonly names: readonly string[];
  /** Only if every member asks for it. */
  readonly multicast: boolean;
}

/** By the name of each member. */
export function tenantsOf(netNamespaces: readonly NetNamespace[]): Map<string, Tenant> {
  const byId = new Map<number, NetNamespace[]>();
  for (const member of netNamespaces) append(byId, member.netid ?? GLOBAL, member);
  const tenants = new Map<string, Tenant>();
  for (const [netid, members] of byId) {
    const names = members.map(({ netname, metadata }) => netname ?? metadata.name);
    const multicast = members.every(({ metadata }) => metadata.annotations?.[SDN_MULTICAST] === "true");
    const tenant = { netid, members, names, multicast };
    for (const name of names) tenants.set(name, tenant);
  }
  return tenants;
}
