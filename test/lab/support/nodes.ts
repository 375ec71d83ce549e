import { writeFileSync } from "node:fs";
import { keyPair } from "./control-plane.ts";
import type { Hosts } from "./hosts.ts";
import { HOST_USR } from "./images.ts";
import { ADDRESS, IMAGE } from "./layout.ts";

const SYSCTLS = [
  "net.ipv4.ip_forward=1",
  "net.ipv4.conf.all.send_redirects=0",
  "net.ipv4.conf.default.send_redirects=0",
  "net.ipv4.conf.all.rp_filter=0",
  "net.ipv4.conf.default.rp_filter=0",
  "net.ipv4.conf.all.promote_secondaries=1",
  // The userspace datapath only taps its ports, so the kernel sees their frames too. With these it ignores them.
  "net.ipv4.conf.all.arp_ignore=1",
  "net.ipv4.conf.eth0.rp_filter=1",
];

/** The SDN stand-in's tunnel is a kernel device. The kernel datapath would take its own away with the bridge. */
const DROP_TUNNEL_WITH_BRIDGE = `ip -o monitor link | while read -r event _ link _; do
  [[ "$event $link" != "Deleted tun0:" ]] || ip link del vxlan0
done`;

async function startOpenvswitch(hosts: Hosts, node: string): Promise<void> {
  await hosts.run(
    node,
    `mkdir -p /run/openvswitch /var/lib/openvswitch
    [ -e /var/lib/openvswitch/conf.db ] || ovsdb-tool create /var/lib/openvswitch/conf.db`,
  );
  const database = ["/var/lib/openvswitch/conf.db", "--remote=punix:/run/openvswitch/db.sock"];
  hosts.daemon(node, "ovsdb-server", ["ovsdb-server", ...database, "--pidfile"]);
  await hosts.run(
    node,
    `until [ -S /run/openvswitch/db.sock ]; do sleep 0.02; done
    ovs-vsctl --retry --timeout=60 --no-wait init -- set Open_vSwitch . external_ids:system-id=$(</etc/machine-id)`,
  );
  hosts.daemon(node, "ovs-vswitchd", ["ovs-vswitchd", "--pidfile", "--monitor"]);
}

/** Moves a node's address to a bridge `br-ex`, as OpenShift's boot script does for OVN-Kubernetes. */
export async function bridgeUplink(hosts: Hosts, node: string): Promise<void> {
  await hosts.run(
    node,
    `ovs-vsctl --timeout=60 --may-exist add-br br-ex -- --may-exist add-port br-ex eth0 \
      -- set Bridge br-ex datapath_type=netdev other_config:hwaddr=$(</sys/class/net/eth0/address)
    until [ -e /sys/class/net/br-ex ]; do sleep 0.02; done
    nft 'add table netdev uplink; add chain netdev uplink in { type filter hook ingress device eth0 priority 0; policy drop; }'
    ip address flush dev eth0; ip address add ${ADDRESS[node]}/24 dev br-ex; ip link set br-ex up
    ip route replace default via ${ADDRESS.ext}`,
  );
}

async function startContainerd(hosts: Hosts, node: string): Promise<void> {
  const spec = JSON.parse(await hosts.run(node, ["ctr", "oci", "spec"]));
  spec.process.rlimits = undefined;
  spec.mounts = spec.mounts.filter(({ destination }) => destination !== "/run");
  spec.mounts.push({ destination: HOST_USR, type: "bind", source: "/usr", options: ["rbind", "ro"] });
  writeFileSync(hosts.path(node, "spec.json"), JSON.stringify(spec));
  writeFileSync(
    hosts.path(node, "containerd.toml"),
    `version = 2
    [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "${IMAGE.pause}"
    restrict_oom_score_adj = true
    disable_apparmor = true
    cni = { bin_dir = "/opt/cni/bin", conf_dir = "/etc/cni/net.d" }
    [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
    base_runtime_spec = "${hosts.path(node, "spec.json")}"`,
  );
  hosts.daemon(node, "containerd", ["containerd", `--config=${hosts.path(node, "containerd.toml")}`]);
  await hosts.run(node, "timeout 60 sh -c 'until [ -S /run/containerd/containerd.sock ]; do sleep 0.02; done'");
}

export function startKubelet(hosts: Hosts, node: string): void {
  const serving = keyPair(hosts, "serving");
  const config = {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
    tlsCertFile: serving.cert,
    tlsPrivateKeyFile: serving.key,
    authentication: { x509: { clientCAFile: keyPair(hosts, "ca").cert } },
    clusterDNS: ["172.30.0.10"],
    clusterDomain: "cluster.local",
    resolvConf: "",
    nodeLeaseDurationSeconds: 20,
    nodeStatusUpdateFrequency: "4s",
    // The defaults of the rest assume a machine of the kubelet's own.
    cgroupDriver: "cgroupfs",
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    failCgroupV1: false,
    failSwapOn: false,
    oomScoreAdj: 0,
    imageGCHighThresholdPercent: 100,
    evictionHard: { "memory.available": "1Mi" },
    localStorageCapacityIsolation: false,
  };
  writeFileSync(hosts.path(node, "kubelet.json"), JSON.stringify(config));
  hosts.daemon(node, "kubelet", [
    ...["kubelet", `--config=${hosts.path(node, "kubelet.json")}`, `--kubeconfig=${hosts.path(`${node}.kubeconfig`)}`],
    ...[`--node-ip=${ADDRESS[node]}`, "--housekeeping-interval=60s"],
  ]);
}

/** Boots a node up to the point where its kubelet can start. */
export async function bootNode(hosts: Hosts, node: string): Promise<void> {
  await hosts.boot(node);
  await hosts.plug(node);
  await hosts.run(
    node,
    `sysctl -qw ${SYSCTLS.join(" ")}
    mkdir -p /etc/cni/net.d /opt/cni/bin /run/netns; cp /usr/lib/cni/loopback /opt/cni/bin/`,
  );
  hosts.daemon(node, "datapath", ["bash", "-c", DROP_TUNNEL_WITH_BRIDGE]);
  if (hosts.options.openvswitch !== "pod") await startOpenvswitch(hosts, node);
  if (hosts.options.uplink === "bridge") await bridgeUplink(hosts, node);
  await startContainerd(hosts, node);
}
