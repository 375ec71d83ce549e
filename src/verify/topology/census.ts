import { cached } from "../../model/collections.ts";
import { count } from "../../model/text.ts";
import type { CheckLog } from "../check-log.ts";
import { type Owned, uncheckedFeature } from "./forms.ts";
import { rowsOf } from "./northbound.ts";
import type { Zone } from "./zone.ts";

const LONGEST_EXAMPLE = 80;

interface Tally {
  rows: number;
  line: string;
  readonly describe: (rows: number) => string;
}

/** A check log sees one database after another, and gets one line for each kind of row in all of them. */
const tallies = new WeakMap<CheckLog, Map<string, Tally>>();

/** Adds rows to the check log's line for their kind. The first `describe` of a kind words it. */
export function countUnchecked(log: CheckLog, kind: string, rows: number, describe: (rows: number) => string): void {
  if (rows === 0) return;
  const byKind = cached(tallies, log, () => new Map<string, Tally>());
  const tally = cached(byKind, kind, () => ({ rows: 0, line: "", describe }));
  log.notChecked.delete(tally.line);
  tally.rows += rows;
  tally.line = tally.describe(tally.rows);
  log.notChecked.add(tally.line);
}

/** The ports, routes and ACLs of a feature's own switches, routers and groups often bear no mark themselves. */
function inheritedFeatures(zone: Zone): Map<object, string> {
  const { nb } = zone;
  const features = new Map<object, string>();
  const pass = <T extends Owned>(parents: ReadonlyMap<string, T>, childrenOf: (parent: T) => object[][]): void => {
    for (const parent of parents.values()) {
      const feature = uncheckedFeature(zone.typeOf(parent));
      if (feature) for (const child of childrenOf(parent).flat()) features.set(child, feature);
    }
  };
  pass(nb.switches, ({ ports, acls }) => [rowsOf(nb.switchPorts, ports), rowsOf(nb.acls, acls)]);
  pass(nb.portGroups, ({ acls }) => [rowsOf(nb.acls, acls)]);
  pass(nb.routers, ({ ports, routes, policies, nat }) => [
    rowsOf(nb.routerPorts, ports),
    rowsOf(nb.routes, routes),
    rowsOf(nb.policies, policies),
    rowsOf(nb.nat, nat),
  ]);
  return features;
}

/** Counts every row that no check has compared with an object. Such a row is no fault, and has not passed either. */
export function countUnclaimed(zone: Zone): void {
  const { nb, log } = zone;
  const inherited = inheritedFeatures(zone);
  const sweep = <T extends Owned>(table: string, rows: ReadonlyMap<string, T>, label: (row: T) => string): void => {
    for (const row of rows.values()) {
      if (zone.isClaimed(row)) continue;
      const feature = inherited.get(row) ?? uncheckedFeature(zone.typeOf(row));
      countUnchecked(log, feature ?? table, 1, (total) =>
        feature
          ? `${count(total, "row")} of the OVN database for ${feature}.`
          : `${count(total, "row")} of the OVN table ${table} that verify does not recognise, such as ${label(row).slice(0, LONGEST_EXAMPLE)}.`,
      );
    }
  };
  const named = ({ name }: { name: string }): string => name;
  const matching = ({ priority, match }: { priority: number; match: string }): string =>
    `priority ${priority}: ${match}`;
  sweep("Logical_Switch", nb.switches, named);
  sweep("Logical_Switch_Port", nb.switchPorts, named);
  sweep("Logical_Router", nb.routers, named);
  sweep("Logical_Router_Port", nb.routerPorts, named);
  sweep("Logical_Router_Static_Route", nb.routes, ({ prefix, nexthop }) => `${prefix} via ${nexthop}`);
  sweep("Logical_Router_Policy", nb.policies, matching);
  sweep("NAT", nb.nat, ({ type, logical, external }) => `${type} of ${logical} to ${external}`);
  sweep("ACL", nb.acls, matching);
  sweep("Port_Group", nb.portGroups, named);
  sweep("Address_Set", nb.addressSets, named);
  sweep("Load_Balancer", nb.balancers, named);
  sweep("QoS", nb.qos, matching);
}
