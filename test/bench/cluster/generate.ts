import { formatIp, parseIp } from "../../../src/model/addresses.ts";
import { type Backend, condition, container, hex, object, pod, service } from "./objects.ts";

export interface ClusterOptions {
  /** 1 is OpenShift's tested maximum: 2,000 nodes, 10,000 namespaces, 150,000 pods and 10,000 Services. */
  readonly scale?: number;
  readonly mode?: "networkpolicy" | "multitenant" | "subnet";
}

const SDN = "network.openshift.io/v1";
const CONFIG = "config.openshift.io/v1";
const POD_RANGE = "10.128.0.0/11";
const SERVICE_RANGE = "172.30.0.0/16";
const MODE_NAMES = { networkpolicy: "NetworkPolicy", multitenant: "Multitenant", subnet: "Subnet" };
/** Each tenant's applications: 15 pods in all. */
const APPS = [
  { app: "web", replicas: 4, port: 8080 },
  { app: "api", replicas: 9, port: 8443 },
  { app: "db", replicas: 2, port: 5432 },
];
const INGRESS_LABEL = "policy-group.network.openshift.io/ingress";
const PLATFORM_NAMESPACES: Record<string, object> = {
  default: {},
  "kube-system": {},
  "openshift-dns": {},
  "openshift-host-network": { "policy-group.network.openshift.io/host-network": "", [INGRESS_LABEL]: "" },
  "openshift-ingress": { [INGRESS_LABEL]: "" },
  "openshift-monitoring": { "network.openshift.io/policy-group": "monitoring" },
  "openshift-sdn": {},
};

function address(base: string, offset: number): string {
  return formatIp((parseIp(base) as number) + offset);
}

function* platform(mode: keyof typeof MODE_NAMES) {
  const ranges = { clusterNetwork: [{ cidr: POD_RANGE, hostPrefix: 23 }], serviceNetwork: [SERVICE_RANGE] };
  const healthy = [condition("Available"), condition("Degraded", "False"), condition("Progressing", "False")];
  yield object(SDN, "ClusterNetwork", "default", {
    clusterNetworks: [{ CIDR: POD_RANGE, hostSubnetLength: 9 }],
    mtu: 1450,
    pluginName: `redhat/openshift-ovs-${mode}`,
    serviceNetwork: SERVICE_RANGE,
    vxlanPort: 4789,
  });
  const network = { ...ranges, networkType: "OpenShiftSDN" };
  yield object(CONFIG, "Network", "cluster", { spec: network, status: { ...network, clusterNetworkMTU: 1450 } });
  const defaultNetwork = { openshiftSDNConfig: { mode: MODE_NAMES[mode] }, type: "OpenShiftSDN" };
  yield object("operator.openshift.io/v1", "Network", "cluster", { spec: { ...ranges, defaultNetwork } });
  yield object(CONFIG, "ClusterVersion", "version", {
    spec: { clusterID: "5d1c7a52-0b5e-4c53-9f0e-6f1b2f6f4a10" },
    status: { desired: { version: "4.16.45" }, history: [{ state: "Completed", version: "4.16.45" }] },
  });
  yield object(CONFIG, "ClusterOperator", "network", { status: { conditions: healthy } });
  yield object(CONFIG, "Infrastructure", "cluster", {
    status: { infrastructureName: "large-7xk2p", platformStatus: { type: "None" } },
  });
}

function* namespace(name: string, netid: number, labels: object, egressIPs?: string[]) {
  const allLabels = { "kubernetes.io/metadata.name": name, ...labels };
  yield object("v1", "Namespace", name, { status: { phase: "Active" } }, { labels: allLabels });
  yield object(SDN, "NetNamespace", name, { egressIPs, netid, netname: name });
}

function* policies(name: string, index: number, team: string) {
  const policy = (suffix: string, spec: object) =>
    object("networking.k8s.io/v1", "NetworkPolicy", `${name}/${suffix}`, { spec });
  const app = (label: string) => ({ matchLabels: { app: label } });
  const from = (peer: object, port?: number | string) => ({
    ingress: [{ from: [peer], ...(port ? { ports: [{ port, protocol: "TCP" }] } : {}) }],
    policyTypes: ["Ingress"],
  });
  yield policy("allow-same-namespace", { ...from({ podSelector: {} }), podSelector: {} });
  // One tenant in twenty admits the routers in the old way, which OVN reads differently.
  const routers = index % 20 === 0 ? { "kubernetes.io/metadata.name": "default" } : { [INGRESS_LABEL]: "" };
  yield policy("allow-routers", { ...from({ namespaceSelector: { matchLabels: routers } }), podSelector: app("web") });
  if (index % 10 === 3) {
    const to = [{ podSelector: {} }, { ipBlock: { cidr: `${address("198.18.0.0", (index % 500) * 256)}/24` } }];
    yield policy("fence-db", { egress: [{ to }], podSelector: app("db"), policyTypes: ["Egress"] });
  } else {
    const peer = { namespaceSelector: { matchLabels: { team } }, podSelector: app("web") };
    yield policy("allow-team", { ...from(peer, index % 200 === 7 ? "main" : 8443), podSelector: app("api") });
  }
}

function firewall(name: string, index: number) {
  const egress = [
    { to: { cidrSelector: `${address("198.18.0.0", (index % 500) * 256)}/24` }, type: "Allow" },
    { to: { cidrSelector: `${address("203.0.113.0", index % 250)}/32` }, type: "Allow" },
    ...(index % 10 === 0 ? [{ to: { dnsName: `partner-${index % 70}.example.com` }, type: "Allow" }] : []),
    { to: { cidrSelector: "0.0.0.0/0" }, type: "Deny" },
  ];
  return object(SDN, "EgressNetworkPolicy", `${name}/fence`, { spec: { egress } });
}

/**
 * The objects of a cluster on openshift-sdn, always the same for the same options. At scale 1 it also has 30,000
 * NetworkPolicies (in networkpolicy mode), 4,000 firewalls, 1,000 egress IPs and a Service backed by every node.
 */
export function* largeCluster({ scale = 1, mode = "networkpolicy" }: ClusterOptions = {}): Generator<object> {
  const tenants = Math.max(10, Math.round(10_000 * scale));
  const nodes = Array.from({ length: Math.max(6, Math.round(2000 * scale)) }, (_, index) => ({
    name: `${index < 3 ? "master" : "worker"}-${String(index).padStart(4, "0")}`,
    ip: address("192.168.0.10", index),
    subnet: address("10.128.0.0", index * 512),
    egressIPs: [] as string[],
    pods: 0,
  }));
  const workers = nodes.slice(3);
  const egressNodes = workers.slice(0, Math.max(2, Math.round(20 * scale)));
  let placed = 0;

  yield* platform(mode);
  for (const [index, [name, labels]] of Object.entries(PLATFORM_NAMESPACES).entries()) {
    yield* namespace(name, name === "default" || mode === "multitenant" ? 0 : 10 + index, labels);
  }
  const ofNodes = (some: typeof nodes): Backend[] => some.map(({ ip, name }) => ({ ip, nodeName: name }));
  yield* service("default/kubernetes", "172.30.0.1", 6443, ofNodes(nodes.slice(0, 3)));
  yield* service("kube-system/kubelet", "172.30.0.2", 10250, ofNodes(nodes));

  for (let index = 0; index < tenants; index++) {
    const name = `tenant-${String(index).padStart(5, "0")}`;
    const team = `team-${Math.floor(index / 20)}`;
    const egressIP = index % 10 === 5 && mode !== "subnet" ? address("192.168.16.1", (index - 5) / 10) : undefined;
    if (egressIP) egressNodes[((index - 5) / 10) % egressNodes.length]?.egressIPs.push(egressIP);
    // In multitenant mode three namespaces in twenty, none with a firewall or an egress IP, are joined.
    const joined = mode === "multitenant" && [7, 8, 9].includes(index % 20);
    const netid = 1000 + (joined ? index - (index % 20) + 7 : index);
    yield* namespace(
      name,
      netid,
      { team, tier: ["dev", "test", "prod"][index % 3] },
      egressIP ? [egressIP] : undefined,
    );
    if (mode === "networkpolicy") yield* policies(name, index, team);
    if (index % 5 < 2 && mode !== "subnet") yield firewall(name, index);

    for (const { app, replicas, port } of APPS) {
      const hash = hex(name + app, 10);
      const backends: Backend[] = [];
      for (let replica = 0; replica < replicas; replica++) {
        const node = workers[placed++ % workers.length] as (typeof nodes)[number];
        const ip = address(node.subnet, 2 + node.pods++);
        const podName = `${app}-${hash}-${hex(`${hash}${replica}`, 4)}${replica}`;
        const owner = { kind: "ReplicaSet", name: `${app}-${hash}` };
        const labels = { app, "pod-template-hash": hash };
        yield pod({ namespace: name, name: podName, app, labels, owner, port, node, ip });
        backends.push({ ip, nodeName: node.name, targetRef: { kind: "Pod", name: podName, namespace: name } });
      }
      if (app !== "web") continue;
      const template = { metadata: { labels: { app } }, spec: { containers: [container(app, name, port)] } };
      const spec = { replicas, selector: { matchLabels: { app } }, template };
      yield object("apps/v1", "Deployment", `${name}/${app}`, { spec, status: { readyReplicas: replicas, replicas } });
      yield* service(`${name}/${app}`, address("172.30.1.0", index), port, backends, { app });
    }
  }

  for (const [index, node] of nodes.entries()) {
    const { name, ip, subnet, egressIPs } = node;
    const status = {
      addresses: [{ address: ip, type: "InternalIP" }],
      allocatable: { cpu: "31500m", memory: "128Gi", pods: "250" },
      conditions: [condition("MemoryPressure", "False"), condition("Ready")],
      nodeInfo: { architecture: "amd64", kubeletVersion: "v1.29.14", operatingSystem: "linux" },
    };
    const labels = {
      "kubernetes.io/hostname": name,
      [`node-role.kubernetes.io/${index < 3 ? "master" : "worker"}`]: "",
    };
    yield object("v1", "Node", name, { spec: {}, status }, { labels });
    const egress = egressNodes.includes(node) &&
      egressIPs.length > 0 && { egressCIDRs: ["192.168.16.0/21"], egressIPs };
    yield object(SDN, "HostSubnet", name, { ...egress, host: name, hostIP: ip, subnet: `${subnet}/23` });
  }
}
