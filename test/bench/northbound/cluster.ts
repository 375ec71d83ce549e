import { formatIp, parseIp } from "../../../src/model/addresses.ts";

const PODS_A_NODE = 75;
const PODS_A_NAMESPACE = 15;

const at = (base: string, offset: number) => formatIp(parseIp(base) + offset);
export const macOf = (ip: string) =>
  `0a:58:${ip
    .split(".")
    .map((octet) => Number(octet).toString(16).padStart(2, "0"))
    .join(":")}`;

/** A cluster on OVN: each namespace has a Service and three policies, two in five a firewall, one in ten an egress IP. */
export function layoutOf(nodeCount: number) {
  const nodes = Array.from({ length: nodeCount }, (_, index) => ({
    name: `node-${index}`,
    ip: at("172.16.0.10", index),
    join: at("100.64.0.2", index),
    inSubnet: (offset: number) => at("10.128.0.0", index * 512 + offset),
  }));
  const namespaces = Array.from({ length: (nodeCount * PODS_A_NODE) / PODS_A_NAMESPACE }, (_, index) => {
    const name = `project-${index}`;
    const pods = Array.from({ length: PODS_A_NAMESPACE }, (_, replica) => {
      const number = index * PODS_A_NAMESPACE + replica;
      const node = nodes[number % nodeCount];
      const ip = node.inSubnet(3 + Math.floor(number / nodeCount));
      return {
        name: `app-5d8f7c9b64-${replica}`,
        namespace: name,
        app: `app${replica % 3}`,
        node,
        ip,
        uid: `uid-${number}`,
      };
    });
    const egress =
      index % 10 === 0 ? { ip: at("172.16.128.0", index / 10), node: nodes[index % nodeCount] } : undefined;
    return { name, pods, clusterIP: at("172.30.0.2", index), firewall: index % 5 < 2, egress };
  });
  return { nodes, namespaces };
}

export function* objectsOf({ nodes, namespaces }) {
  const object = (apiVersion, kind, metadata, rest = {}) => ({ apiVersion, kind, metadata, ...rest });
  const status = {
    networkType: "OVNKubernetes",
    clusterNetwork: [{ cidr: "10.128.0.0/11", hostPrefix: 23 }],
    serviceNetwork: ["172.30.0.0/16"],
  };
  yield object("config.openshift.io/v1", "Network", { name: "cluster" }, { status });
  for (const { name, ip, join, inSubnet } of nodes) {
    const gateway = {
      mode: "shared",
      "interface-id": `br-ex_${name}`,
      "mac-address": macOf(ip),
      "ip-address": `${ip}/16`,
      "next-hop": "172.16.0.1",
    };
    const annotations = {
      "k8s.ovn.org/node-subnets": JSON.stringify({ default: [`${inSubnet(0)}/23`] }),
      "k8s.ovn.org/l3-gateway-config": JSON.stringify({ default: gateway }),
      "k8s.ovn.org/node-gateway-router-lrp-ifaddr": JSON.stringify({ ipv4: `${join}/16` }),
      "k8s.ovn.org/node-chassis-id": `chassis-${name}`,
    };
    yield object("v1", "Node", { name, annotations }, { status: { addresses: [{ type: "InternalIP", address: ip }] } });
  }
  for (const { name: namespace, pods, clusterIP, firewall, egress } of namespaces) {
    const own = { "kubernetes.io/metadata.name": namespace };
    yield object("v1", "Namespace", { name: namespace, labels: own });
    for (const { name, app, node, ip, uid } of pods) {
      const annotations = {
        "k8s.ovn.org/pod-networks": JSON.stringify({ default: { ip_addresses: [`${ip}/23`], mac_address: macOf(ip) } }),
      };
      const rest = {
        spec: { nodeName: node.name, containers: [{ name: "main" }] },
        status: { phase: "Running", podIP: ip },
      };
      yield object("v1", "Pod", { name, namespace, uid, labels: { app }, annotations }, rest);
    }
    const [ports, labels] = [[{ port: 80 }], { "kubernetes.io/service-name": "web" }];
    yield object("v1", "Service", { name: "web", namespace }, { spec: { clusterIP, ports } });
    const endpoints = pods.slice(0, 5).map(({ ip }) => ({ addresses: [ip] }));
    yield object(
      "discovery.k8s.io/v1",
      "EndpointSlice",
      { name: "web", namespace, labels },
      { addressType: "IPv4", ports, endpoints },
    );
    for (const app of ["app0", "app1", "app2"]) {
      const spec = {
        podSelector: { matchLabels: { app } },
        ingress: [{ from: [{ namespaceSelector: { matchLabels: own } }], ports }],
      };
      yield object("networking.k8s.io/v1", "NetworkPolicy", { name: app, namespace }, { spec });
    }
    const rules = [{ type: "Deny", to: { cidrSelector: "203.0.113.0/24" } }];
    if (firewall)
      yield object("k8s.ovn.org/v1", "EgressFirewall", { name: "default", namespace }, { spec: { egress: rules } });
    if (!egress) continue;
    const spec = { egressIPs: [egress.ip], namespaceSelector: { matchLabels: own } };
    yield object(
      "k8s.ovn.org/v1",
      "EgressIP",
      { name: namespace },
      { spec, status: { items: [{ node: egress.node.name, egressIP: egress.ip }] } },
    );
  }
}
