// A small cluster on openshift-sdn without an operator, as the direct strategy meets it.
import { SDN_MULTICAST } from "../../../src/model/names.ts";
import { readyStatus } from "../operator/kubelets.ts";

export const NODES = ["n1", "n2", "n3"];
const SDN = "network.openshift.io/v1";

function workload(kind: string, path: string, podSpec = {}, container = {}) {
  const [namespace, name] = path.split("/");
  const labels = { app: name };
  const containers = [{ name, image: `images.test/${name}`, ...container }];
  const template = { metadata: { labels }, spec: { ...podSpec, containers } };
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: { name, namespace, labels },
    spec: { selector: { matchLabels: labels }, template },
  };
}

export function node(name: string, index: number) {
  const labels = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux" };
  return {
    apiVersion: "v1",
    kind: "Node",
    metadata: { name, labels: index === 0 ? { ...labels, "node-role.kubernetes.io/control-plane": "" } : labels },
    status: {
      addresses: [{ type: "InternalIP", address: `192.0.2.${11 + index}` }],
      nodeInfo: { kubeletVersion: "v1.29.0", operatingSystem: "linux" },
      ...readyStatus(),
    },
  };
}

export function hostSubnet(name: string, index: number) {
  const place = { hostIP: `192.0.2.${11 + index}`, subnet: `10.128.${2 * index}.0/23` };
  return { apiVersion: SDN, kind: "HostSubnet", metadata: { name }, host: name, ...place };
}

export function netNamespace(name: string, netid: number) {
  return { apiVersion: SDN, kind: "NetNamespace", metadata: { name }, netname: name, netid };
}

function platform({ mode, openvswitch }) {
  const apiServer = [
    { name: "KUBERNETES_SERVICE_HOST", value: "192.0.2.10" },
    { name: "KUBERNETES_SERVICE_PORT", value: "6443" },
  ];
  const volumes = [
    { name: "host-cni-conf", hostPath: { path: "/etc/kubernetes/cni/net.d" } },
    { name: "host-cni-bin", hostPath: { path: "/var/lib/cni/bin" } },
  ];
  const onFirstNode = { hostNetwork: true, nodeSelector: { "kubernetes.io/hostname": NODES[0] } };
  return [
    {
      apiVersion: SDN,
      kind: "ClusterNetwork",
      metadata: { name: "default" },
      clusterNetworks: [{ CIDR: "10.128.0.0/14", hostSubnetLength: 9 }],
      serviceNetwork: "172.30.0.0/16",
      pluginName: `redhat/openshift-ovs-${mode}`,
      mtu: 1450,
    },
    {
      apiVersion: "v1",
      kind: "Endpoints",
      metadata: { name: "kubernetes", namespace: "default" },
      subsets: [{ addresses: [{ ip: "192.0.2.10" }], ports: [{ name: "https", port: 6443 }] }],
    },
    ...NODES.map(node),
    ...NODES.map(hostSubnet).map((subnet) =>
      subnet.host === "n3" ? { ...subnet, egressIPs: ["192.0.2.50"] } : subnet,
    ),
    workload("DaemonSet", "openshift-sdn/sdn", { hostNetwork: true, volumes }, { env: apiServer }),
    workload("DaemonSet", "openshift-sdn/sdn-controller", onFirstNode),
    ...(openvswitch === "pod" ? [workload("DaemonSet", "openshift-sdn/ovs", { hostNetwork: true })] : []),
    workload("Deployment", "openshift-dns/dns"),
  ];
}

/** shop has a firewall and a pod on each node; billing an egress IP, multicast, and a pod without a controller. */
export function seedObjects(options: { mode: string; openvswitch: string }) {
  const names = ["openshift-sdn", "openshift-dns", "shop", "billing"];
  const billing = { ...netNamespace("billing", 101), egressIPs: ["192.0.2.50"] };
  billing.metadata.annotations = { [SDN_MULTICAST]: "true" };
  const egress = [
    { type: "Allow", to: { cidrSelector: "198.51.100.0/24" } },
    { type: "Deny", to: { cidrSelector: "0.0.0.0/0" } },
  ];
  return [
    ...names.map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } })),
    ...platform(options),
    ...[netNamespace("default", 0), netNamespace("openshift-dns", 0), netNamespace("shop", 100), billing],
    { apiVersion: SDN, kind: "EgressNetworkPolicy", metadata: { name: "fence", namespace: "shop" }, spec: { egress } },
    workload("DaemonSet", "shop/web"),
    {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "console", namespace: "billing", labels: { app: "console" } },
      spec: { nodeName: "n2", containers: [{ name: "console", image: "images.test/console" }] },
    },
  ];
}
