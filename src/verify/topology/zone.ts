import { type Cidr, parseCidr } from "../../model/addresses.ts";
import { indexBy } from "../../model/collections.ts";
import type { Kind } from "../../model/kinds.ts";
import { listSome } from "../../model/text.ts";
import { CENTRAL_ZONE, type OvnNode } from "../annotations.ts";
import type { Ledger } from "../ledger.ts";
import type { Intent } from "./intent.ts";
import { type Northbound, type Router, rowsOf, type Switch, type SwitchPort } from "./northbound.ts";

export const CLUSTER_ROUTER = "ovn_cluster_router";
const DEFAULT_MASQUERADE = "169.254.169.0/29";

/** One database and the nodes that it serves: all of them in the central layout, one under interconnect. */
export class Zone {
  readonly intent: Intent;
  readonly nb: Northbound;
  readonly ledger: Ledger;
  readonly name: string;
  readonly nodes: readonly OvnNode[];
  readonly interconnected: boolean;
  readonly switches: ReadonlyMap<string, Switch>;
  readonly routers: ReadonlyMap<string, Router>;
  readonly ports: ReadonlyMap<string, SwitchPort>;
  /** It is a setting of ovnkube that no object shows, so it is read from a gateway router's route. */
  readonly masquerade: Cidr;
  /** Older releases have no route to it. */
  readonly masqueradeIsRouted: boolean;
  /** In older releases port groups have plain names, and no record of what they belong to. */
  readonly predatesOwners: boolean;

  constructor(intent: Intent, nb: Northbound, ledger: Ledger) {
    this.intent = intent;
    this.nb = nb;
    this.ledger = ledger;
    this.name = nb.zone || CENTRAL_ZONE;
    this.nodes = intent.zones.get(this.name) ?? [];
    this.interconnected = this.name !== CENTRAL_ZONE;
    this.switches = indexBy(nb.switches.values(), ({ name }) => name);
    this.routers = indexBy(nb.routers.values(), ({ name }) => name);
    this.ports = indexBy(nb.switchPorts.values(), ({ name }) => name);
    const route = [...nb.routes.values()].find(
      ({ port, prefix }) => port.startsWith("rtoe-") && prefix.startsWith("169.254."),
    );
    this.masquerade = parseCidr(route?.prefix) ?? (parseCidr(DEFAULT_MASQUERADE) as Cidr);
    this.predatesOwners = [...nb.portGroups.values()].some(({ name }) => name === "clusterPortGroup");
    this.masqueradeIsRouted = route !== undefined || !this.predatesOwners;
  }

  holds(node: string): boolean {
    return this.intent.nodes.get(node)?.zone === this.name;
  }

  /** Whether the input says which objects of the kind exist. If not, no row can be called left over. */
  knows(kind: Kind): boolean {
    return this.intent.snapshot.listed.includes(kind) || this.intent.objects[kind].length > 0;
  }

  portsOf(owner: Switch | undefined): Map<string, SwitchPort> {
    return indexBy(rowsOf(this.nb.switchPorts, owner?.ports ?? []), ({ name }) => name);
  }
}

/** "lacks a, b; also has c", or nothing when the two hold the same. */
export function difference(
  expected: ReadonlySet<string>,
  found: ReadonlySet<string>,
  label: (item: string) => string = (item) => item,
): string | undefined {
  const missing = [...expected].filter((item) => !found.has(item));
  if (missing.length === 0 && expected.size === found.size) return undefined;
  const extra = [...found].filter((item) => !expected.has(item));
  const parts = [
    missing.length > 0 && `lacks ${listSome(missing.map(label))}`,
    extra.length > 0 && `should not have ${listSome(extra.map(label))}`,
  ];
  return parts.filter(Boolean).join(", and ");
}

/** A match expression without the spacing and comments that do not change it. */
export function compact(match: string): string {
  return match.replace(/\/\*.*?\*\/|\s+/g, "");
}
