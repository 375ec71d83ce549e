import { snapshotOf } from "../../../src/snapshot/index.ts";
import { running } from "../../../src/verify/state.ts";

const READY = [{ type: "Ready", status: "True" }];
const RANGES = {
  clusterNetworks: [{ cidr: "10.128.0.0/14", hostPrefix: 23 }],
  serviceNetworks: ["172.30.0.0/16"],
  mtu: 1400,
};

export function object(apiVersion: string, kind: string, path: string, rest = {}, metadata = {}) {
  const [name, namespace] = path.split("/").reverse();
  return { apiVersion, kind, metadata: { name, namespace, ...metadata }, ...rest };
}

/** `n1` has 192.0.2.1 and 10.128.2.0/23. */
export function node(number: number, { subnet = `10.128.${number * 2}.0/23`, ready = true, labels = {} } = {}) {
  const status = { addresses: [{ type: "InternalIP", address: `192.0.2.${number}` }], conditions: ready ? READY : [] };
  const annotations = { "k8s.ovn.org/node-subnets": JSON.stringify({ default: [subnet] }) };
  return object("v1", "Node", `n${number}`, { status }, { annotations, labels });
}

export function namespace(name: string, labels = {}, metadata = {}) {
  return object("v1", "Namespace", name, {}, { labels, ...metadata });
}

export function pod(path: string, nodeNumber: number, host: number, { labels = {}, ovnHost = host, ...metadata } = {}) {
  const address = (last: number) => `10.128.${nodeNumber * 2}.${last}`;
  const annotations = {
    "k8s.ovn.org/pod-networks": JSON.stringify({ default: { ip_addresses: [`${address(ovnHost)}/23`] } }),
  };
  const spec = { nodeName: `n${nodeNumber}`, containers: [{ name: "main", ports: [{ containerPort: 8443 }] }] };
  const status = { phase: "Running", podIP: address(host), conditions: READY };
  return object("v1", "Pod", path, { spec, status }, { labels, annotations, ...metadata });
}

export function policy(path: string, spec: object, metadata = {}) {
  return object("networking.k8s.io/v1", "NetworkPolicy", path, { spec: { podSelector: {}, ...spec } }, metadata);
}

export function ovnCluster(objects: object[]) {
  return running(snapshotOf(JSON.parse(JSON.stringify(objects))), "ovn", RANGES);
}
