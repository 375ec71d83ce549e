/** Seeded choices. */
export class Dice {
  private state: number;

  constructor(seed: number) {
    this.state = Math.imul(seed + 1, 0x9e3779b1);
  }

  /** From 0 up to 1, by a Weyl sequence through MurmurHash3's finalizer. */
  roll(): number {
    this.state = (this.state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.state ^ (this.state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return ((bits ^ (bits >>> 16)) >>> 0) / 2 ** 32;
  }

  chance(share: number): boolean {
    return this.roll() < share;
  }

  between(least: number, most: number): number {
    return least + Math.floor(this.roll() * (most - least + 1));
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, items.length - 1)];
  }

  /** Distinct items, in any order. */
  some<T>(items: readonly T[], least: number, most: number): T[] {
    const left = [...items];
    return Array.from({ length: this.between(least, most) }, () => left.splice(this.between(0, left.length - 1), 1)[0]);
  }

  times<T>(least: number, most: number, make: () => T): T[] {
    return Array.from({ length: this.between(least, most) }, make);
  }
}

export const LABELS = { app: ["web", "db"], tier: ["front", "back"], team: ["red", "blue"] };

const NAME = "kubernetes.io/metadata.name";
const OUTSIDE_CIDRS = [
  "198.51.100.0/24",
  "198.51.100.0/25",
  "198.51.100.10/32",
  "203.0.113.128/25",
  "192.168.10.0/24",
  "192.168.10.10/32",
  "192.168.10.96/28",
  "10.0.0.0/8",
];
const POLICY_PORTS = [
  { protocol: "TCP", port: 8080 },
  { protocol: "TCP", port: 8443 },
  { protocol: "TCP", port: 443 },
  { protocol: "UDP", port: 53 },
  { protocol: "UDP", port: 5353 },
  { protocol: "TCP", port: 8000, endPort: 8100 },
  { protocol: "TCP", port: "http" },
  { protocol: "UDP" },
];

function selectorOn(dice: Dice, key: string, values: readonly string[]) {
  const operator = dice.pick(["", "", "", "In", "NotIn", "Exists", "DoesNotExist"]);
  if (!operator) return { matchLabels: { [key]: dice.pick(values) } };
  return { matchExpressions: [{ key, operator, ...(operator.endsWith("In") && { values: dice.some(values, 1, 2) }) }] };
}

function podSelector(dice: Dice) {
  const key = dice.pick(["app", "app", "tier"]);
  return dice.chance(0.45) ? {} : selectorOn(dice, key, LABELS[key]);
}

function namespaceSelector(dice: Dice) {
  return dice.pick([
    {},
    selectorOn(dice, "team", LABELS.team),
    selectorOn(dice, "team", LABELS.team),
    selectorOn(dice, NAME, ["default", "a", "b", "openshift-ingress"]),
    { matchLabels: { "policy-group.network.openshift.io/host-network": "" } },
  ]);
}

function peer(dice: Dice) {
  const ipBlock = dice.pick([
    { cidr: dice.pick(OUTSIDE_CIDRS) },
    { cidr: dice.pick(["0.0.0.0/0", "10.128.0.0/14", "10.129.0.0/23"]) },
    { cidr: "0.0.0.0/0", except: dice.some([...OUTSIDE_CIDRS, "10.128.0.0/14"], 1, 2) },
  ]);
  return dice.pick([
    { podSelector: podSelector(dice) },
    { namespaceSelector: namespaceSelector(dice) },
    { namespaceSelector: namespaceSelector(dice), podSelector: podSelector(dice) },
    { ipBlock },
  ]);
}

export function randomNetworkPolicy(dice: Dice, namespace: string, name: string) {
  const policyTypes = dice.pick([["Ingress"], ["Ingress"], ["Egress"], ["Ingress", "Egress"]]);
  const rules = (key: string) =>
    dice.times(0, 2, () => ({
      ...(dice.chance(0.85) && { [key]: dice.times(1, 2, () => peer(dice)) }),
      ...(dice.chance(0.5) && { ports: dice.some(POLICY_PORTS, 1, 2) }),
    }));
  const spec = {
    podSelector: podSelector(dice),
    policyTypes,
    ...(policyTypes.includes("Ingress") && { ingress: rules("from") }),
    ...(policyTypes.includes("Egress") && { egress: rules("to") }),
  };
  return { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata: { name, namespace }, spec };
}

/** The rules of an EgressNetworkPolicy. */
export function randomFirewallRules(dice: Dice) {
  const rules = dice.times(0, 3, () => ({
    type: dice.pick(["Allow", "Allow", "Deny"]),
    to: dice.chance(0.12)
      ? { dnsName: "db.example.com" }
      : { cidrSelector: dice.pick([...OUTSIDE_CIDRS, "10.01.0.0/16"]) },
  }));
  const last = { type: "Deny", to: { cidrSelector: dice.pick(["0.0.0.0/0", "0.0.0.0/0", "0.0.0.0/0", "0.0.0.0/32"]) } };
  return dice.chance(0.7) ? [...rules, last] : rules;
}

/** An EgressFirewall with what only OVN has: ports and node selectors. */
export function randomEgressFirewall(dice: Dice, namespace: string) {
  const numbered = POLICY_PORTS.slice(0, 5);
  const nodes = { nodeSelector: dice.pick([{}, { matchLabels: { "node-role.kubernetes.io/master": "" } }]) };
  const egress = randomFirewallRules(dice).map(({ type, to }) => ({
    type,
    to: dice.chance(0.2) ? nodes : to,
    ...(dice.chance(0.3) && { ports: dice.some(numbered, 1, 2) }),
  }));
  return {
    apiVersion: "k8s.ovn.org/v1",
    kind: "EgressFirewall",
    metadata: { name: "default", namespace },
    spec: { egress },
  };
}

/** An AdminNetworkPolicy or, without a priority, the baseline one. */
export function randomAdminPolicy(dice: Dice, priority?: number) {
  const pods = () =>
    dice.pick([
      { namespaces: namespaceSelector(dice) },
      { pods: { namespaceSelector: namespaceSelector(dice), podSelector: podSelector(dice) } },
    ]);
  const ports = [
    { portNumber: { protocol: "TCP", port: 8443 } },
    { portRange: { protocol: "TCP", start: 8000, end: 8100 } },
    { namedPort: "http" },
  ];
  const rule = (peers) => ({
    action: dice.pick(priority === undefined ? ["Allow", "Deny"] : ["Allow", "Deny", "Pass"]),
    ...peers,
    ...(dice.chance(0.4) && { ports: [dice.pick(ports)] }),
  });
  return {
    apiVersion: "policy.networking.k8s.io/v1alpha1",
    kind: priority === undefined ? "BaselineAdminNetworkPolicy" : "AdminNetworkPolicy",
    metadata: { name: priority === undefined ? "default" : `admin-${priority}` },
    spec: {
      ...(priority !== undefined && { priority }),
      subject: pods(),
      ingress: dice.times(0, 2, () => rule({ from: [pods()] })),
      egress: dice.times(0, 2, () =>
        rule({ to: [dice.pick([pods(), { nodes: {} }, { networks: [dice.pick(OUTSIDE_CIDRS)] }])] }),
      ),
    },
  };
}
