import { describe, expect, test } from "vitest";
import { parseQuantity } from "../../../src/preflight/checks/node-room.ts";
import {
  an,
  codesOf,
  firewall,
  found,
  having,
  MULTITENANT,
  plain,
  planOf,
  planWith,
  release,
  without,
} from "./clusters.ts";

const OFFLINE = { strategy: "offline" };
const is = (type, status) => ({ conditions: [{ type, status }] });

describe("incomplete input", () => {
  test.each([
    [["HostSubnet"], "hostsubnets.network.openshift.io"],
    [["NetNamespace"], "netnamespaces.network.openshift.io"],
    [["Node"], "nodes"],
    [["Namespace"], "namespaces"],
    [["ClusterNetwork", "ConfigNetwork", "OperatorNetwork"], "clusternetworks.network.openshift.io"],
    [
      ["HostSubnet", "EgressNetworkPolicy"],
      "hostsubnets.network.openshift.io,egressnetworkpolicies.network.openshift.io",
    ],
  ])("without %s it blocks, with the command that collects the rest", (kinds, resources) => {
    expect(found(planOf(without(plain, ...kinds)), "INPUT_INCOMPLETE")).toMatchObject({
      severity: "blocker",
      fix: expect.stringContaining(`\`oc get ${resources} --all-namespaces -o yaml > rest.yaml\``),
    });
  });

  test("subnet mode needs no NetNamespaces", () => {
    const subnet = having(plain, an("ClusterNetwork", "default", { pluginName: "redhat/openshift-ovs-subnet" }));

    expect(codesOf(planOf(without(subnet, "NetNamespace")), "blocker")).toEqual([]);
  });

  test("a namespace with no NetNamespace blocks only where its isolation hangs on it", () => {
    const stray = an("Namespace", "stray");

    expect(found(planWith({}, stray, MULTITENANT), "INPUT_INCOMPLETE").objects).toEqual(["Namespace/stray"]);
    expect(codesOf(planWith({}, stray), "blocker")).toEqual([]);
    expect(found(planWith({}, stray), "INPUT_GAPS").details).toEqual([expect.stringContaining("Namespace/stray")]);
  });

  test("all other absent kinds and status fields make one warning", () => {
    const essential = plain.filter(({ kind }) =>
      ["ClusterNetwork", "HostSubnet", "NetNamespace", "Node", "Namespace"].includes(kind),
    );
    const plan = planOf(essential.map(({ status: _status, ...object }) => object));

    expect(plan.findings.filter(({ severity }) => severity !== "info").map(({ code }) => code)).toEqual(["INPUT_GAPS"]);
    expect(found(plan, "VERSION_ASSUMED").message).toContain("4.16");
    expect(plan.notChecked).toEqual(expect.arrayContaining(found(plan, "INPUT_GAPS").details));
  });
});

describe("reserved ranges", () => {
  const node = (address) => an("Node", "worker-0", { status: { addresses: [{ type: "InternalIP", address }] } });
  const policy = (spec) => an("NetworkPolicy", "shop/p", { spec: { podSelector: {}, ...spec } });
  const router = an("Pod", "shop/out", {
    metadata: { annotations: { "pod.network.openshift.io/assign-macvlan": "true" } },
    spec: {
      containers: [{ name: "r", env: [{ name: "EGRESS_DESTINATION", value: "# was 100.88.0.1\n80 tcp 100.64.9.9" }] }],
    },
  });

  test.each([
    ["a node at its last address", node("100.64.255.255"), { JOIN_SUBNET_OVERLAP: "blocker" }],
    ["a node just after it", node("100.65.0.0"), {}],
    ["a node in the transit range", node("100.88.0.5"), { TRANSIT_SUBNET_OVERLAP: "blocker" }],
    [
      "a service network around two",
      an("ClusterNetwork", "default", { serviceNetwork: "100.64.0.0/10" }),
      { JOIN_SUBNET_OVERLAP: "blocker", TRANSIT_SUBNET_OVERLAP: "blocker" },
    ],
    [
      "a backend outside",
      an("Endpoints", "shop/legacy", { subsets: [{ addresses: [{ ip: "169.254.169.3" }], ports: [{ port: 80 }] }] }),
      { MASQUERADE_SUBNET_OVERLAP: "blocker" },
    ],
    [
      "an externalIP",
      an("Service", "shop/web", { spec: { externalIPs: ["100.64.0.9"] } }),
      { JOIN_SUBNET_OVERLAP: "blocker" },
    ],
    ["a router's destination", router, { JOIN_SUBNET_OVERLAP: "blocker" }],
    [
      "an egress ipBlock",
      policy({ egress: [{ to: [{ ipBlock: { cidr: "100.64.3.0/24" } }] }] }),
      { JOIN_SUBNET_OVERLAP: "blocker" },
    ],
    ["an ingress rule made for OVN", policy({ ingress: [{ from: [{ ipBlock: { cidr: "100.64.0.0/16" } }] }] }), {}],
    [
      "an Allow for the shared address space",
      firewall("shop", "Allow 100.64.0.0/10"),
      { JOIN_SUBNET_OVERLAP: "warning", TRANSIT_SUBNET_OVERLAP: "warning" },
    ],
    [
      "catch-all rules",
      firewall("shop", "Deny 169.254.0.0/16", "Deny 169.254.169.254/32", "Deny 100.64.0.0/10", "Allow 0.0.0.0/0"),
      {},
    ],
  ])("%s", (_what, object, expected) => {
    const clashes = planWith(OFFLINE, object).findings.filter(({ code }) => code.endsWith("_OVERLAP"));

    expect(Object.fromEntries(clashes.map(({ code, severity }) => [code, severity]))).toEqual(expected);
  });

  test("the ranges offered for two clashes lift both", () => {
    const service = an("ClusterNetwork", "default", { serviceNetwork: "100.64.0.0/10" });
    const offers = planWith(OFFLINE, service).findings.flatMap(({ fix }) => [
      ...fix.matchAll(/`(\w+Subnet): ([\d./]+)`/g),
    ]);
    const settings = Object.fromEntries(offers.map(([, key, range]) => [key, range]));

    expect(settings).toEqual({ joinSubnet: "198.18.0.0/16", transitSubnet: "198.19.0.0/16" });
    expect(codesOf(planWith({ ...OFFLINE, ...settings }, service), "blocker")).toEqual([]);
  });

  test.each([
    ["room for 512 nodes and no more", { joinSubnet: "100.96.0.0/23" }, "4.16.45", ["RESERVED_RANGE_INVALID"]],
    ["just enough room", { joinSubnet: "100.96.0.0/22" }, "4.16.45", []],
    ["one range twice", { joinSubnet: "100.88.0.0/16" }, "4.16.45", ["TRANSIT_SUBNET_OVERLAP"]],
    ["the transit range, before there is one", { joinSubnet: "100.88.0.0/16" }, "4.13.50", []],
    ["a field that the release lacks", { masqueradeSubnet: "169.254.168.0/29" }, "4.12.60", ["RESERVED_RANGE_INVALID"]],
  ])("settings that give %s", (_what, settings, version, blockers) => {
    expect(codesOf(planWith({ ...OFFLINE, ...settings }, release(version)), "blocker")).toEqual(blockers);
  });
});

describe("health and state", () => {
  test.each([
    [
      "an upgrade",
      an("ClusterVersion", "version", { status: { history: [{ state: "Partial", version: "4.16.45" }] } }),
      "CLUSTER_UPGRADING",
      "blocker",
    ],
    [
      "a degraded operator",
      an("ClusterOperator", "dns", { status: is("Degraded", "True") }),
      "OPERATOR_UNHEALTHY",
      "blocker",
    ],
    [
      "an unavailable operator",
      an("ClusterOperator", "dns", { status: is("Available", "False") }),
      "OPERATOR_UNHEALTHY",
      "blocker",
    ],
    [
      "a progressing operator",
      an("ClusterOperator", "dns", { status: is("Progressing", "True") }),
      "OPERATOR_UNHEALTHY",
      "warning",
    ],
    ["a lost node", an("Node", "worker-0", { status: is("Ready", "Unknown") }), "NODE_NOT_READY", "blocker"],
    [
      "a pool that is behind",
      an("MachineConfigPool", "worker", { status: { updatedMachineCount: 2 } }),
      "POOL_NOT_SETTLED",
      "blocker",
    ],
    [
      "an unmanaged operator",
      an("OperatorNetwork", "cluster", { spec: { managementState: "Unmanaged" } }),
      "OPERATOR_UNMANAGED",
      "blocker",
    ],
    [
      "a pending join",
      an("NetNamespace", "shop", {
        metadata: { annotations: { "pod.network.openshift.io/multitenant.change-network": "global" } },
      }),
      "NETID_CHANGE_PENDING",
      "blocker",
    ],
    [
      "OVN already",
      an("ConfigNetwork", "cluster", {
        spec: { networkType: "OVNKubernetes" },
        status: { networkType: "OVNKubernetes" },
      }),
      "ALREADY_ON_OVN",
      "blocker",
    ],
    [
      "two nodes with one subnet",
      an("HostSubnet", "worker-0", { subnet: "10.128.2.0/23" }),
      "NODE_SUBNET_INVALID",
      "warning",
    ],
    [
      "a network of one subnet",
      an("ClusterNetwork", "default", { clusterNetworks: [{ CIDR: "10.128.0.0/23", hostSubnetLength: 9 }] }),
      "HOST_PREFIX_INVALID",
      "blocker",
    ],
    [
      "PTP over UDP",
      an("PtpConfig", "ptp/clock", { spec: { profile: [{ ptp4lOpts: "-s" }] } }),
      "PTP_OVER_UDP",
      "warning",
    ],
    [
      "PTP over Ethernet",
      an("PtpConfig", "ptp/clock", { spec: { profile: [{ ptp4lOpts: "-2 -s" }] } }),
      "PTP_OVER_UDP",
      undefined,
    ],
  ])("%s", (_what, object, code, severity) => {
    expect(found(planWith(OFFLINE, object), code)?.severity).toBe(severity);
  });

  test("an operator that the settings ignore does not block", () => {
    const plan = planWith(
      { operator: { ignoreOperators: ["insights"] } },
      an("ClusterOperator", "insights", { status: is("Degraded", "True") }),
    );

    expect(codesOf(plan, "blocker")).toEqual([]);
  });

  test("an MTU that the hosts cannot carry blocks only when their own is known", () => {
    const probe = an("ConfigMap", "openshift-network-operator/mtu", { data: { mtu: "1500" } });

    expect(found(planWith({ mtu: 1401 }, probe), "MTU_TOO_LARGE").severity).toBe("blocker");
    expect(found(planWith({ mtu: 1401 }), "MTU_TOO_LARGE").severity).toBe("warning");
    expect(found(planWith({ mtu: 1400 }, probe), "MTU_TOO_LARGE")).toBeUndefined();
  });

  test("an NMState policy blocks until the primary interface is known to be another", () => {
    const policy = an("NodeNetworkConfigurationPolicy", "storage", {
      spec: { desiredState: { interfaces: [{ name: "ens4" }] } },
    });
    const objects = having(without(plain, "NodeNetworkState"), policy);

    expect(found(planOf(objects), "NMSTATE_ON_PRIMARY_NIC").fix).toContain("primaryInterfaces");
    expect(codesOf(planOf(objects, { primaryInterfaces: ["ens3"] }), "blocker")).toEqual([]);
  });

  test("an object of any kind that embeds an SDN kind is flagged", () => {
    const generator = {
      apiVersion: "example.com/v1",
      kind: "Generator",
      metadata: { name: "fences" },
      spec: { template: "kind: EgressNetworkPolicy\n" },
    };

    expect(found(planOf([...plain, generator]), "SDN_KIND_EMBEDDED").details).toEqual([
      "Generator/fences: EgressNetworkPolicy",
    ]);
  });
});

describe("room for OVN's pods", () => {
  const pod = (path, memory, rest = {}) =>
    an("Pod", path, {
      spec: { nodeName: "worker-0", containers: [{ name: "c", resources: { requests: { memory } } }] },
      status: { phase: "Running" },
      ...rest,
    });
  const small = an("Node", "worker-0", { status: { allocatable: { memory: "4000Mi" } } });

  test.each([
    ["exactly enough", "offline", "4.16.45", [pod("shop/big", "2370Mi")], undefined],
    ["1Mi too little", "offline", "4.16.45", [pod("shop/big", "2371Mi")], "warning"],
    ["the same, where OVN is smaller", "offline", "4.13.50", [pod("shop/big", "2371Mi")], undefined],
    ["a finished pod", "offline", "4.16.45", [pod("shop/big", "3Gi", { status: { phase: "Succeeded" } })], undefined],
    [
      "the SDN's pod, which leaves",
      "offline",
      "4.16.45",
      [pod("shop/big", "2370Mi"), pod("openshift-sdn/sdn-0", "220Mi")],
      undefined,
    ],
    [
      "the SDN's pod, which stays",
      "live",
      "4.16.45",
      [pod("shop/big", "2370Mi"), pod("openshift-sdn/sdn-0", "220Mi")],
      "warning",
    ],
    [
      "a master that is too small",
      "offline",
      "4.16.45",
      [an("Node", "master-0", { status: { allocatable: { memory: "1900Mi" } } })],
      "blocker",
    ],
  ])("%s", (_what, strategy, version, objects, severity) => {
    expect(found(planWith({ strategy }, release(version), small, ...objects), "NODE_LACKS_ROOM")?.severity).toBe(
      severity,
    );
  });

  test.each([
    ["250m", 0.25],
    ["2", 2],
    ["1.5Gi", 1.5 * 2 ** 30],
    ["16Ki", 16384],
    ["3k", 3000],
    ["129e6", 129e6],
    ["1E", 1e18],
    ["lots", 0],
  ])("the quantity %s", (text, amount) => {
    expect(parseQuantity(text)).toBe(amount);
  });
});
