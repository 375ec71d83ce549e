// What the two plugins' own controllers write: HostSubnets, NetNamespaces, automatic egress IPs, OVN's node annotations.
import { sameJson } from "../../../src/model/json.ts";
import { OVN_NODE_SUBNETS, SDN_NODE_UID } from "../../../src/model/names.ts";
import { nodeIp } from "../../../src/model/objects/core.ts";
import { applyPatch } from "../../../src/model/patch.ts";
import { K, MCO, OVN, unitsOf } from "./objects.ts";

const STILL_ON_SDN = "migration.network.openshift.io/plugin";

function freeSubnet(taken: string[]): string {
  for (let index = 0; ; index++) {
    const subnet = `10.${128 + (index % 4)}.${2 * Math.floor(index / 4)}.0/23`;
    if (!taken.includes(subnet)) return subnet;
  }
}

const ovnSubnet = (node) => JSON.parse(node.metadata.annotations?.[OVN_NODE_SUBNETS] ?? "{}").default?.[0];

async function runSdn({ api, seen }) {
  const hosts = await api.list(K.HostSubnet);
  for (const [host, node] of seen.Node) {
    if (hosts.some((found) => found.host === host)) continue;
    const subnet = ovnSubnet(node) ?? freeSubnet(hosts.map((found) => found.subnet));
    const metadata = { name: host, annotations: { [SDN_NODE_UID]: node.metadata.uid } };
    hosts.push(await api.create(K.HostSubnet, { metadata, host, hostIP: nodeIp(node), subnet }));
  }
  const projects = new Map((await api.list(K.NetNamespace)).map((found) => [found.netname, found]));
  for (const netname of seen.Namespace.keys()) {
    if (projects.has(netname)) continue;
    // Random, as the real ones are: a netid that a rollback fails to restore does not come back by luck.
    const netid = netname === "default" ? 0 : 10 + Math.floor(Math.random() * 16_000_000);
    await api.create(K.NetNamespace, { metadata: { name: netname }, netname, netid });
  }
  for (const netname of projects.keys()) if (!seen.Namespace.has(netname)) await api.remove(K.NetNamespace, netname);

  const automatic = hosts.find((host) => host.egressCIDRs?.length);
  const held = new Set(hosts.flatMap((host) => host.egressIPs ?? []));
  const inRange = (address) => address.startsWith("192.0.2.") && Number(address.split(".")[3]) >= 128;
  const free = [...projects.values()]
    .flatMap((found) => found.egressIPs ?? [])
    .filter((ip) => inRange(ip) && !held.has(ip));
  if (!automatic || free.length === 0) return;
  const egressIPs = [...new Set([...(automatic.egressIPs ?? []), ...free])];
  const { resourceVersion } = automatic.metadata;
  await api.patch(K.HostSubnet, automatic.host, { metadata: { resourceVersion }, egressIPs });
}

async function runOvn({ api, seen }, live: boolean) {
  for (const [name, node] of seen.Node) {
    const kept = ovnSubnet(node) ?? (live ? (await api.get(K.HostSubnet, name))?.subnet : undefined);
    const subnet = kept ?? freeSubnet([...seen.Node.values()].map(ovnSubnet));
    const metadata = { annotations: { [OVN_NODE_SUBNETS]: JSON.stringify({ default: [subnet] }) } };
    if (live) {
      const config = seen.MachineConfig.get(node.metadata.annotations?.[`${MCO}currentConfig`]);
      metadata.labels = { [STILL_ON_SDN]: unitsOf(config).includes(OVN) ? null : "" };
    }
    if (!sameJson(applyPatch(node.metadata, metadata), node.metadata)) await api.patch(K.Node, name, { metadata });
  }
}

export function simulatedPlugins(world) {
  const { loops, seen, on } = world;
  const hasSdn = () => seen.DaemonSet.has("openshift-sdn/sdn");
  const sdn = loops.loop(() => hasSdn() && runSdn(world));
  const ovn = loops.loop(() => seen.DaemonSet.has("openshift-ovn-kubernetes/ovnkube-node") && runOvn(world, hasSdn()));
  const ifCameOrWent = (after, before) => (after && before) || sdn();
  for (const kind of ["Node", "Namespace", "DaemonSet"]) on(kind, ifCameOrWent);
  on("pass", sdn);
  on("Node", ovn);
  on("DaemonSet", ovn);
}
