import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { factsOf } from "../../../src/model/facts.ts";
import { readSnapshot } from "../../../src/snapshot/index.ts";
import { lacks, shared } from "../../support/tiers.ts";
import { codes, refusal } from "./support.ts";

const read = (path: string) => readSnapshot([shared("field-files", path)]);
const allow = (cidrSelector: string) => ({ type: "Allow", to: { cidrSelector } });
const DENY_ALL = { type: "Deny", to: { cidrSelector: "0.0.0.0/0" } };
const firewall = (...egress: object[]) => ({ EgressNetworkPolicy: [{ spec: { egress } }] });
const policy = (spec: object) => ({ NetworkPolicy: [{ spec: { podSelector: {}, ...spec } }] });
const sdnMode = (mode: string) => ({
  OperatorNetwork: [{ spec: { defaultNetwork: { openshiftSDNConfig: { mode } } } }],
});
const FROM_DEFAULT = { from: [{ namespaceSelector: { matchLabels: { name: "default" } } }] };
const FROM_OWN = { from: [{ podSelector: {} }] };
const ROUTER = {
  Pod: [{ metadata: { annotations: { "pod.network.openshift.io/assign-macvlan": "true" } } }],
  Service: [{ spec: { ports: [{ port: 9999 }] } }],
};
const APPLIANCE = { annotations: { "pod.network.openshift.io/fixed-vnid-host": "0" } };
const UNPLACED = ["INPUT_NO_NAMESPACE"];
const UNRESOLVED = ["INPUT_TEMPLATE_UNRESOLVED", "INPUT_TEMPLATE"];

/** Each file's objects, as far as its label in the folder's README states them, and the reader's findings. */
const FILES: [string, object, string[]?][] = [
  ["hostsubnet/insights-master-0.json", { HostSubnet: [{ hostIP: "10.0.0.4", subnet: "10.130.0.0/23" }] }],
  ["hostsubnet/insights-worker-b.json", { HostSubnet: [{ hostIP: "10.0.32.2", subnet: "10.129.2.0/23" }] }],
  ["hostsubnet/f5-legacy-v1.yaml", { HostSubnet: [{ hostIP: "192.168.200.83", metadata: APPLIANCE }] }],
  ["hostsubnet/f5-with-subnet.yaml", { HostSubnet: [{ subnet: "10.131.2.0/23", metadata: APPLIANCE }] }],
  ["network/insights-config-no-kind.json", { ConfigNetwork: [{ status: { clusterNetworkMTU: 1450 } }] }],
  ["network/insights-operator-no-metadata.json", { OperatorNetwork: [{ metadata: { name: "cluster" } }] }],
  ["network/operator-networkpolicy-mode.yaml", sdnMode("NetworkPolicy")],
  ["network/operator-subnet-mode.yaml", sdnMode("Subnet")],
  ["egressnetworkpolicy/deny-all.yml", firewall(DENY_ALL), UNPLACED],
  ["egressnetworkpolicy/one-host.yaml", firewall(allow("10.148.184.34/32"), DENY_ALL), UNPLACED],
  ["egressnetworkpolicy/dns-names.yaml", firewall({}, {}, {}, DENY_ALL), UNPLACED],
  ["egressnetworkpolicy/legacy-v1-tabs.json", firewall(allow("192.168.0.0/16"), DENY_ALL), UNPLACED],
  ["egress-router/redirect-legacy-template.yaml", ROUTER, [...UNPLACED, ...UNRESOLVED]],
  ["egress-router/redirect-boolean-annotation.yaml", ROUTER, [...UNPLACED, ...UNRESOLVED]],
  ["egress-router/ovn-egressrouter.yaml", { EgressRouter: [{}] }, UNPLACED],
  ["ipfailover/deployment-template.yaml", { Deployment: [{ spec: { replicas: 2 } }] }, UNRESOLVED],
  ["networkpolicy/allow-from-default-namespace.yml", policy({ ingress: [FROM_DEFAULT] }), UNPLACED],
  ["networkpolicy/allow-from-same-namespace.yml", policy({ ingress: [FROM_OWN] }), UNPLACED],
  ["networkpolicy/default-deny.yml", policy({}), [...UNPLACED, "INPUT_WRONG_TYPE"]],
  ["networkpolicy/multitenant-v1beta1.yaml", policy({ ingress: [FROM_OWN, FROM_DEFAULT] }), UNPLACED],
  ["networkpolicy/egress-only.yaml", policy({ policyTypes: ["Egress"], egress: [{ to: [{}] }] }), UNPLACED],
  ["namespace/egressip-ipam-managed.yaml", { Namespace: [{}, {}] }],
];

describe.skipIf(lacks({ shared: "field-files" }))("field files", () => {
  test.each(FILES)("%s", async (path, objects, findings = []) => {
    const snapshot = await read(path);
    expect(snapshot.objects).toMatchObject(objects);
    expect(snapshot.listed).toEqual(Object.keys(objects));
    expect(codes(snapshot)).toEqual(findings);
  });

  test("the summary of NetNamespaces", async () => {
    const all = (await read("netnamespace/insights-summary.json")).objects.NetNamespace;
    expect(new Set(all.map(({ netid }) => netid)).size).toBe(59);
    expect(all.filter(({ netid }) => netid === 0)).toMatchObject([{ netname: "default" }]);
    expect(all.filter(({ egressIPs }) => egressIPs)).toMatchObject([{ egressIPs: ["10.128.0.0", "127.0.0.1"] }]);
  });

  test("an unrendered template is an error", async () => {
    expect((await refusal(read("netnamespace/multitenant-unrendered.yaml"))).message).toMatch(/line 1: .*unrendered/);
  });

  test("the gather gives the network, and is incomplete", async () => {
    const snapshot = await read("must-gather-4.8");
    expect(snapshot.listed).toEqual(["ClusterNetwork", "ConfigNetwork", "OperatorNetwork", "IngressController"]);
    expect(factsOf(snapshot)).toMatchObject({
      version: "4.8.11",
      mode: "networkpolicy",
      mtu: 1450,
      clusterNetworks: [{ cidr: "10.128.0.0/14", hostPrefix: 23 }],
    });
    expect(snapshot.objects.Endpoints[0].subsets[0].addresses).toHaveLength(3);
    expect(snapshot.objects.IngressController[0].status.endpointPublishingStrategy.type).toBe("HostNetwork");
    expect(snapshot.embeddings).toEqual([]);
  });

  test("no single file is left out of these tests", () => {
    const paths = readdirSync(shared("field-files"), { recursive: true, encoding: "utf8" });
    const single = paths.filter((path) => path.includes("/") && !/^(must-gather|netnamespace)/.test(path));
    expect(single.sort()).toEqual(FILES.map(([path]) => path).sort());
  });
});
