import { groupBy, indexBy } from "../../model/collections.ts";
import { NAMESPACE_NAME_LABEL, OVN_MULTICAST } from "../../model/names.ts";
import { refOf } from "../../model/objects/meta.ts";
import { type Direction, directionsOf, type NetworkPolicy } from "../../model/objects/policy.ts";
import { count } from "../../model/text.ts";
import { bare, nth } from "../annotations.ts";
import type { PlacedPod } from "./intent.ts";
import { firewallAcls, installable, PEERS, policyRuleAcls, portMatch, type WantedAcl } from "./matches.ts";
import { type Acl, type PortGroup, rowsOf } from "./northbound.ts";
import { Peers } from "./peers.ts";
import { compact, difference, type Zone } from "./zone.ts";

const DIRECTIONS: readonly Direction[] = ["Ingress", "Egress"];
const SETS = /\{\$[^}]*\}|\$\w+/g;
const NODE_LIST = /^\(ip4\.dst==[\d.]+(\|\|ip4\.dst==[\d.]+)*\)/;
const MULTICAST = "(ip4.mcast || mldv1 || mldv2 || (ip6.dst[120..127] == 0xff && ip6.dst[116] == 1))";
const LONGEST_QUOTE = 200;

function pipelineOf(acl: WantedAcl | Acl): string {
  if (!("afterBalancing" in acl)) return acl.direction === "Ingress" ? "to-lport" : "from-lport after balancing";
  return `${acl.direction}${acl.afterBalancing ? " after balancing" : ""}`;
}

/** A long match is cut down to the part where it begins to differ from the other. */
function quote(acl: WantedAcl | Acl, other = ""): string {
  let same = 0;
  while (same < other.length && acl.match[same] === other[same]) same++;
  const start = acl.match.length > LONGEST_QUOTE ? Math.max(0, same - LONGEST_QUOTE / 4) : 0;
  const end = start + LONGEST_QUOTE;
  const match = `${start > 0 ? "..." : ""}${acl.match.slice(start, end)}${end < acl.match.length ? "..." : ""}`;
  return `${acl.action} "${match}" (${pipelineOf(acl)}, priority ${acl.priority})`;
}

/** In a firewall's list of nodes, order is nothing; nor is a VIP, which ovnkube may drop as it moves between two of them. */
function keyOf(acl: WantedAcl | Acl, floating: ReadonlySet<string>): string {
  const action = acl.action === "allow-stateless" ? "allow-related" : acl.action;
  const match = compact(acl.match)
    .replace(SETS, () => PEERS)
    .replace(
      NODE_LIST,
      (list) =>
        `${list
          .match(/\d+\.[\d.]+/g)
          ?.filter((address) => !floating.has(address))
          .sort()}`,
    );
  return `${pipelineOf(acl)} ${acl.priority} ${action} ${match}`;
}

class AclCheck {
  readonly #zone: Zone;
  readonly #peers: Peers;
  /** The port groups that no object has claimed yet. */
  readonly #groups: Map<string, PortGroup>;
  /** All of ovnkube's own ACLs share a tier; one in a lower tier would outrank the rest. */
  readonly #tier: number | undefined;
  readonly #floating: ReadonlySet<string>;
  readonly #destinations = new Map<string, string>();

  constructor(zone: Zone) {
    this.#zone = zone;
    this.#peers = new Peers(zone);
    this.#floating = new Set(
      [...zone.intent.nodes.values()].flatMap(({ hostAddresses, gateway }) =>
        hostAddresses.filter((address) => address !== bare(gateway?.address)),
      ),
    );
    this.#groups = indexBy(
      zone.nb.portGroups.values(),
      (group) => `${group.ownerType} ${group.owner} ${group.direction ?? ""}`,
    );
    const tiers = groupBy(
      [...zone.nb.acls.values()].filter(({ ownerType }) => !ownerType.includes("Admin")),
      ({ tier }) => tier,
    );
    this.#tier = [...tiers].sort((a, b) => b[1].length - a[1].length)[0]?.[0];
    this.#peers.checkNamespaces();
  }

  #take(ownerType: string, owner: string, direction = ""): PortGroup | undefined {
    const key = `${ownerType} ${owner} ${direction}`;
    const group = this.#groups.get(key);
    this.#groups.delete(key);
    return group;
  }

  /** A port that is missing altogether is the pod's fault, and not reported again here. */
  #members(subject: string, what: string, group: PortGroup, pods: readonly PlacedPod[]): void {
    const { ports, nb, ledger, intent } = this.#zone;
    const expected = pods.flatMap(({ portName }) => (portName && ports.has(portName) ? portName : []));
    const found = rowsOf(nb.switchPorts, group.ports)
      .map(({ name }) => name)
      .filter((name) => !intent.passingPorts.has(name));
    const wrong = difference(new Set(expected), new Set(found), (name) => `the pod ${name.replace("_", "/")}`);
    if (wrong) ledger.fault(subject, `The port group of ${what} ${wrong}.`);
  }

  #acls(subject: string, namespace: string, wanted: readonly WantedAcl[], rows: readonly Acl[]): void {
    const { ledger } = this.#zone;
    const unclaimed = groupBy(rows, (row) => keyOf(row, this.#floating));
    const unmet = wanted.filter((acl) => {
      const alike = unclaimed.get(keyOf(acl, this.#floating)) ?? [];
      const wrongs = alike.map(({ match }) => this.#peers.compare(namespace, acl.peers, match));
      const best = Math.max(0, wrongs.indexOf(undefined));
      const [row] = alike.splice(best, 1);
      if (wrongs[best]) ledger.fault(subject, `The ACL for ${acl.purpose} ${wrongs[best]}.`);
      if (row) ledger.expect(subject, `The tier of the ACL for ${acl.purpose}`, String(this.#tier), String(row.tier));
      return !row;
    });
    const extra = [...unclaimed.values()].flat();
    for (const acl of unmet) {
      const found = extra.shift();
      ledger.fault(
        subject,
        `The ACL for ${acl.purpose}: expected ${quote(acl, found?.match)}, found ${found ? quote(found, acl.match) : "none"}.`,
      );
    }
    for (const acl of extra) ledger.fault(subject, `It has an ACL that no rule calls for: ${quote(acl)}.`);
  }

  #rowsOf(group: { acls: string[] } | undefined): Acl[] {
    return rowsOf(this.#zone.nb.acls, group?.acls ?? []);
  }

  #policy(policy: NetworkPolicy, pods: readonly PlacedPod[]): void {
    const { name, namespace = "" } = policy.metadata;
    const group = this.#take("NetworkPolicy", `${namespace}:${name}`);
    if (!group) {
      this.#zone.ledger.fault(refOf(policy), "Its port group is missing, and with it all its ACLs.");
      return;
    }
    // ovnkube builds the ACLs of a direction that `policyTypes` leaves out too; they allow what is allowed anyway.
    const rules = [
      ...(policy.spec.ingress ?? []).map(({ from = [], ports = [] }, index) => ({
        direction: "Ingress" as const,
        index,
        peers: from,
        ports,
      })),
      ...(policy.spec.egress ?? []).map(({ to = [], ports = [] }, index) => ({
        direction: "Egress" as const,
        index,
        peers: to,
        ports,
      })),
    ];
    this.#members(refOf(policy), "the policy", group, pods);
    const wanted = rules.flatMap((rule) => policyRuleAcls(rule, group.name, this.#zone.intent));
    this.#acls(refOf(policy), namespace, wanted, this.#rowsOf(group));
  }

  policiesOf(namespace: string, policies: readonly NetworkPolicy[]): void {
    const subject = `Namespace/${namespace}`;
    const selected = policies.map((policy) => ({
      policy,
      pods: this.#zone.intent.podsIn(namespace, policy.spec.podSelector),
    }));
    for (const { policy, pods } of selected) this.#policy(policy, pods);
    for (const direction of DIRECTIONS) {
      const what = `the default ${direction.toLowerCase()} denial of its NetworkPolicies`;
      const group = this.#take("NetpolNamespace", namespace, direction);
      if (!group) {
        this.#zone.ledger.fault(subject, `The port group of ${what} is missing, so they deny nothing.`);
        continue;
      }
      const isolated = selected.filter(({ policy }) => directionsOf(policy).includes(direction));
      this.#members(
        subject,
        what,
        group,
        isolated.flatMap(({ pods }) => pods),
      );
      const match = portMatch(direction, group.name);
      const wanted = [
        { purpose: what, direction, priority: 1000, action: "drop", match },
        { purpose: "address resolution", direction, priority: 1001, action: "allow", match: `${match} && (arp || nd)` },
      ];
      this.#acls(subject, namespace, wanted, this.#rowsOf(group));
    }
  }

  /** A namespace's own port group carries its firewall and its multicast. */
  namespaces(): void {
    const { intent, ledger } = this.#zone;
    const firewalls = indexBy(
      intent.objects.EgressFirewall.filter(({ metadata }) => metadata.name === "default"),
      ({ metadata }) => metadata.namespace,
    );
    for (const { metadata } of intent.objects.Namespace) {
      const { name } = metadata;
      const firewall = firewalls.get(name);
      const multicast = metadata.annotations?.[OVN_MULTICAST] === "true";
      const group = this.#take("Namespace", name);
      const subject = firewall ? refOf(firewall) : `Namespace/${name}`;
      if (metadata.deletionTimestamp) continue;
      if (!group) {
        if (firewall || multicast)
          ledger.fault(subject, "The namespace's port group is missing, and with it all its ACLs.");
        continue;
      }
      if (firewall || multicast) this.#members(subject, "the namespace", group, intent.podsIn(name));
      const rules = firewall?.spec.egress ?? [];
      const refused = !installable(rules);
      if (refused)
        ledger.notChecked.add(
          `${subject} has a rule that OVN refuses, so it rightly has no ACL. The objects layer fails on it.`,
        );
      const rows = groupBy(this.#rowsOf(group), ({ ownerType }) => ownerType === "MulticastNS");
      const wanted = refused ? [] : firewallAcls(rules, group.name, intent, this.#destinations);
      this.#acls(subject, name, wanted, rows.get(false) ?? []);
      const allowance = { purpose: "multicast", priority: 1012, action: "allow" };
      const receive = `outport == @${group.name} && (igmp || (ip4.src == ${PEERS} && ip4.mcast))`;
      const allowances: WantedAcl[] = [
        { ...allowance, direction: "Egress", match: `inport == @${group.name} && ip4.mcast` },
        {
          ...allowance,
          direction: "Ingress",
          match: receive,
          peers: [{ namespaceSelector: { matchLabels: { [NAMESPACE_NAME_LABEL]: name } } }],
        },
      ];
      this.#acls(`Namespace/${name}`, name, multicast ? allowances : [], rows.get(true) ?? []);
    }
  }

  /** What every policy relies on: the kubelet's probes, and a pod that reaches itself through a Service. */
  standing(): void {
    const allowance = { priority: 1001, action: "allow-related" };
    for (const { name, subnet } of this.#zone.nodes) {
      const row = this.#zone.switches.get(name);
      if (!row || !subnet) continue;
      const wanted: WantedAcl = {
        ...allowance,
        purpose: "the node's own traffic to its pods",
        direction: "Ingress",
        match: `ip4.src==${nth(subnet, 2)}`,
      };
      this.#acls(`Node/${name}`, "", [wanted], this.#rowsOf(row));
    }
    const match = `ip4.src == ${nth(this.#zone.masquerade, 5)}`;
    const hairpin = DIRECTIONS.map((direction) => ({ ...allowance, purpose: "Service hairpins", direction, match }));
    const routerPorts = this.#take("Cluster", "clusterRtrPortGroup");
    const rows = [this.#take("Cluster", "clusterPortGroup"), routerPorts].flatMap((group) => this.#rowsOf(group));
    const multicast = DIRECTIONS.flatMap((direction) => [
      { purpose: "the default denial of multicast", direction, priority: 1011, action: "drop", match: MULTICAST },
      {
        purpose: "multicast between nodes",
        direction,
        priority: 1012,
        action: "allow",
        match: `${portMatch(direction, routerPorts?.name ?? "")} && ${MULTICAST}`,
      },
    ]);
    const multicastIsOn = rows.some(({ ownerType }) => ownerType === "MulticastCluster");
    this.#acls("PortGroup/clusterPortGroup", "", multicastIsOn ? [...hairpin, ...multicast] : hairpin, rows);
  }

  leftovers(): void {
    for (const { ownerType, owner, ports } of this.#groups.values()) {
      if (ownerType === "NetworkPolicy") {
        this.#zone.ledger.fault(
          `NetworkPolicy/${owner.replace(":", "/")}`,
          "Its port group is left over: there is no such policy.",
        );
      } else if (ownerType === "NetpolNamespace" && ports.length > 0) {
        this.#zone.ledger.fault(
          `Namespace/${owner}`,
          "Its pods are denied by default, though it has no NetworkPolicy.",
        );
      }
    }
  }
}

export function checkPolicies(zone: Zone): string | undefined {
  const {
    NetworkPolicy: policies,
    EgressFirewall: firewalls,
    AdminNetworkPolicy: admin,
    BaselineAdminNetworkPolicy: baseline,
  } = zone.intent.objects;
  if (zone.predatesOwners) {
    zone.ledger.notChecked.add(
      "ACLs: this release of ovnkube does not record what its port groups belong to. The probes test the policies.",
    );
    return undefined;
  }
  if (admin.length + baseline.length > 0)
    zone.ledger.notChecked.add("The ACLs of admin policies. The probes test them.");
  const check = new AclCheck(zone);
  for (const [namespace, own] of groupBy(policies, ({ metadata }) => metadata.namespace ?? ""))
    check.policiesOf(namespace, own);
  check.namespaces();
  check.standing();
  if (zone.knows("NetworkPolicy")) check.leftovers();
  return `The ACLs, port groups and address sets of ${count(policies.length, "NetworkPolicy", "NetworkPolicies")} and ${count(firewalls.length, "EgressFirewall")} are as expected.`;
}
