import { contains, formatCidr, parseCidr, parseIp } from "../../model/addresses.ts";
import { append, groupBy } from "../../model/collections.ts";
import { pathOf, refOf } from "../../model/objects/meta.ts";
import type { EgressIP } from "../../model/objects/ovn.ts";
import { count, listSome } from "../../model/text.ts";
import { bare, nth, type OvnNode } from "../annotations.ts";
import type { PlacedPod } from "./intent.ts";
import { type Nat, type RouterPolicy, rowsOf } from "./northbound.ts";
import { CLUSTER_ROUTER, compact, type Zone } from "./zone.ts";

const REROUTE_PRIORITY = 100;

interface Assignment {
  readonly address: string;
  readonly node: OvnNode;
  /** On a second interface the host translates the address, and OVN only hands the packet to it. */
  readonly viaHost: boolean;
}

/** The rows that no check has claimed yet, by the pod's address. */
interface Rows {
  readonly reroutes: Map<string, RouterPolicy[]>;
  readonly nat: Map<string, Map<string, Nat[]>>;
}

function assignmentsOf({ intent }: Zone, { status }: EgressIP): Assignment[] {
  return (status?.items ?? []).flatMap(({ egressIP: address, node: name }) => {
    const node = intent.nodes.get(name);
    const [primary, ip] = [parseCidr(node?.gateway?.address), parseIp(address)];
    if (!node || ip === undefined) return [];
    const onCloud = node.node.metadata.annotations?.["cloud.network.openshift.io/egress-ipconfig"] !== undefined;
    return { address, node, viaHost: !onCloud && primary !== undefined && !contains(primary, ip) };
  });
}

function nextHop(zone: Zone, { node, viaHost }: Assignment): string {
  if (!zone.holds(node.name)) return bare(node.transit);
  return viaHost && node.subnet ? nth(node.subnet, 2) : bare(node.join);
}

function take<T>(rows: Map<string, T[]> | undefined, key: string): T[] {
  const found = rows?.get(key) ?? [];
  rows?.delete(key);
  return found;
}

function checkServedPod(zone: Zone, rows: Rows, placed: PlacedPod, egressIp: EgressIP): void {
  const subject = refOf(egressIp);
  const pod = `the pod ${pathOf(placed.pod)} (${placed.ip})`;
  const assignments = assignmentsOf(zone, egressIp);
  const local = assignments.filter(({ node }) => zone.holds(node.name));
  const hops = zone.holds(placed.node) ? assignments : local.filter(({ viaHost }) => viaHost);
  if (hops.length > 0 && zone.routers.has(CLUSTER_ROUTER)) {
    const describe = (action: string, priority: number, nexthops: string[]): string =>
      `${action} to ${nexthops.toSorted().join(", ")} at priority ${priority}`;
    const found = take(rows.reroutes, placed.ip).map((row) => describe(row.action, row.priority, row.nexthops));
    const expected = describe(
      "reroute",
      REROUTE_PRIORITY,
      hops.map((hop) => nextHop(zone, hop)),
    );
    zone.ledger.expect(subject, `The policy for ${pod}`, expected, found.join(" and "));
  }
  for (const { address, node, viaHost } of local) {
    if (viaHost || !rows.nat.has(node.name)) continue;
    const found = take(rows.nat.get(node.name), placed.ip).map(
      (row) => `${row.type} to ${row.external} on ${row.port}`,
    );
    zone.ledger.expect(
      subject,
      `The NAT for ${pod} on GR_${node.name}`,
      `snat to ${address} on k8s-${node.name}`,
      found.join(" and "),
    );
  }
}

/** Traffic with no egress IP takes its node's address: by one row for the cluster network, or by one for each pod. */
function checkMasquerade(
  zone: Zone,
  node: OvnNode,
  rows: Nat[],
  exempt: ReadonlySet<PlacedPod>,
  perPod: boolean,
): void {
  const { ledger, intent } = zone;
  const address = bare(node.gateway?.address);
  const bySource = groupBy(rows, ({ logical }) => logical);
  const check = (subject: string, source: string): void => {
    const found = bySource.get(source)?.map(({ type, external }) => `${type} to ${external}`);
    ledger.expect(subject, `The NAT for ${source} on GR_${node.name}`, `snat to ${address}`, found?.join(" and "));
  };
  if (node.join && (bySource.has(bare(node.join)) || !zone.predatesOwners)) check(`Node/${node.name}`, bare(node.join));
  if (!perPod) for (const range of intent.clusterNetworks) check(`Node/${node.name}`, formatCidr(range));
  for (const placed of perPod ? (intent.podsOnNode.get(node.name) ?? []) : []) {
    if (!exempt.has(placed) && !placed.pod.metadata.deletionTimestamp) check(refOf(placed.pod), placed.ip);
  }
}

export function checkEgress(zone: Zone): string {
  const { intent, ledger, nb } = zone;
  const natOf = new Map<OvnNode, Nat[]>();
  for (const node of zone.nodes) {
    const router = zone.routers.get(`GR_${node.name}`);
    if (router && node.gateway) natOf.set(node, rowsOf(nb.nat, router.nat));
  }
  const policies = rowsOf(nb.policies, zone.routers.get(CLUSTER_ROUTER)?.policies ?? []);
  const rows: Rows = {
    reroutes: groupBy(
      policies.filter(({ egressIp, priority }) => egressIp !== undefined || priority === REROUTE_PRIORITY),
      ({ match }) => compact(match).replace("ip4.src==", ""),
    ),
    nat: new Map(
      [...natOf].map(([{ name }, nat]) => [
        name,
        groupBy(
          nat.filter(({ egressIp }) => egressIp),
          ({ logical }) => logical,
        ),
      ]),
    ),
  };

  const claims = new Map<PlacedPod, EgressIP[]>();
  for (const egressIp of intent.objects.EgressIP) {
    const { namespaceSelector, podSelector } = egressIp.spec;
    for (const placed of intent.podsAcross(namespaceSelector, podSelector))
      if (placed.portName) append(claims, placed, egressIp);
  }
  const leavesByOwnNode = new Set<PlacedPod>();
  for (const [placed, rivals] of claims) {
    // Of several objects that select a pod, whichever came first serves it; only the rows say which that was.
    const assigned = rivals.filter(({ status }) => status?.items?.length);
    const traces =
      rivals.length > 1
        ? [rows.reroutes, ...rows.nat.values()].flatMap(
            (bySource): { egressIp?: string }[] => bySource.get(placed.ip) ?? [],
          )
        : [];
    const named = assigned.find(({ metadata }) => traces.some(({ egressIp }) => egressIp === metadata.name));
    const sure = assigned.length === rivals.length && (rivals.length === 1 || zone.holds(placed.node));
    const serving = named ?? (sure ? assigned[0] : undefined);
    if (!serving) continue;
    checkServedPod(zone, rows, placed, serving);
    if (serving.status?.items?.some(({ node }) => node === placed.node)) leavesByOwnNode.add(placed);
  }

  const leftovers = [rows.reroutes, ...rows.nat.values()].flatMap((bySource) =>
    [...bySource].map(([source, [row]]) => ({ source, name: row?.egressIp })),
  );
  for (const [name, found] of groupBy(leftovers, (row) => row.name)) {
    const sources = listSome([...new Set(found.map(({ source }) => source))]);
    if (name)
      ledger.fault(
        `EgressIP/${name}`,
        `It has a reroute or NAT for ${sources} that its selectors and assignments do not call for.`,
      );
  }

  const plain = new Map([...natOf].map(([node, nat]) => [node, nat.filter(({ egressIp }) => !egressIp)]));
  const all = [...plain.values()].flat();
  const isPod = ({ logical }: Nat): boolean =>
    intent.clusterNetworks.some((range) => contains(range, parseIp(logical) ?? -1));
  const perPod = !all.some(({ logical }) => logical.includes("/")) && (zone.interconnected || all.some(isPod));
  for (const [node, nat] of plain) checkMasquerade(zone, node, nat, leavesByOwnNode, perPod);
  return `The nodes' NAT, and the reroutes and NAT of ${count(intent.objects.EgressIP.length, "EgressIP")}, are as expected.`;
}
