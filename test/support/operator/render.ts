// What the network operator deploys for a spec.
import { atLeast } from "../../../src/model/facts.ts";
import { pluginDefinitions } from "./definitions.ts";
import { K, metadataOf, OVN, PLUGIN_NAMESPACE, SDN } from "./objects.ts";
import { mtuOf, runningPlugins } from "./rules.ts";

export const OPERAND = "networkoperator.openshift.io/generates-operator-status";

/** A change to `env` rolls the workload. It selects no node, so that no real kubelet tries to run it. */
export function workload(path: string, env = {}) {
  const metadata = metadataOf(path);
  const labels = { app: metadata.name };
  const variables = Object.entries(env).map(([name, value]) => ({ name, value: String(value) }));
  const containers = [{ name: metadata.name, image: `images.test/${metadata.name}`, env: variables }];
  const template = {
    metadata: { labels },
    spec: { hostNetwork: true, nodeSelector: { "example.com/simulated": "" }, containers },
  };
  return { metadata, spec: { selector: { matchLabels: labels }, template } };
}

function clusterNetwork(spec) {
  const { mode, vxlanPort } = spec.defaultNetwork.openshiftSDNConfig;
  const ranges = spec.clusterNetwork.map(({ cidr, hostPrefix }) => ({ CIDR: cidr, hostSubnetLength: 32 - hostPrefix }));
  return {
    metadata: { name: "default" },
    clusterNetworks: ranges,
    network: ranges[0].CIDR,
    hostsubnetlength: ranges[0].hostSubnetLength,
    serviceNetwork: spec.serviceNetwork[0],
    pluginName: `redhat/openshift-ovs-${mode.toLowerCase()}`,
    vxlanPort,
    mtu: mtuOf(spec, SDN),
  };
}

function multus(spec, version: string, live: boolean) {
  const name = spec.defaultNetwork.type === OVN ? "10-ovn-kubernetes.conf" : "80-openshift-network.conf";
  const file = `/host/run/multus/cni/net.d/${name}`;
  if (!atLeast(version, "4.14")) return [[K.DaemonSet, workload("openshift-multus/multus", { file })]];
  const data = { "daemon-config.json": JSON.stringify({ readinessindicatorfile: file }) };
  return [
    [K.ConfigMap, { metadata: metadataOf("openshift-multus/multus-daemon-config"), data }],
    [K.DaemonSet, workload("openshift-multus/multus", { live })],
  ];
}

/** A plugin's workloads where no pod really runs. */
export function simulatedWorkloads(plugin: string, spec, version: string) {
  const make = (name) => workload(`${PLUGIN_NAMESPACE[plugin]}/${name}`, { live: spec.migration?.mode === "Live" });
  if (plugin === SDN) return ["sdn-controller", "sdn"].map((name) => [K.DaemonSet, make(name)]);
  return [
    atLeast(version, "4.14") ? [K.Deployment, make("ovnkube-control-plane")] : [K.DaemonSet, make("ovnkube-master")],
    [K.DaemonSet, make("ovnkube-node")],
  ];
}

/** Pairs of a kind and an object. */
export function render(spec, { version, workloadsOf }) {
  const running = runningPlugins(spec);
  const defined = spec.migration?.networkType ? [SDN, OVN] : running;
  const objects = [
    ...defined.flatMap((plugin) => pluginDefinitions(plugin, version)).map((definition) => [K.Crd, definition]),
    ...running.map((plugin) => [K.Namespace, { metadata: { name: PLUGIN_NAMESPACE[plugin] } }]),
    ...multus(spec, version, running.length > 1),
    ...(running.includes(SDN) ? [[K.ClusterNetwork, clusterNetwork(spec)]] : []),
    ...running.flatMap((plugin) => workloadsOf(plugin, spec, version)),
  ];
  for (const [kind, { metadata }] of objects) {
    if (kind === K.DaemonSet || kind === K.Deployment) metadata.labels = { ...metadata.labels, [OPERAND]: "" };
  }
  return objects;
}
