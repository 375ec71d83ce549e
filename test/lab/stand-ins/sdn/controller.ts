import { randomInt } from "node:crypto";
import { Api } from "../common/api.ts";
import { holds, subnetsOf } from "../common/net.ts";
import { internalIp, nameOf } from "../common/objects.ts";
import { reconciler, watchReachable } from "../common/process.ts";
import { apiServer, modeOf, SDN_API } from "./names.ts";

const NODE_UID = "pod.network.openshift.io/node-uid";
const apiVersion = "network.openshift.io/v1";
const KUBELET_PORT = 10250;

async function syncHostSubnets(api: Api, cluster, network): Promise<void> {
  for (const { metadata } of cluster.hostSubnets) {
    const uid = metadata.annotations?.[NODE_UID];
    const isStale = uid && !cluster.nodes.some((node) => node.metadata.uid === uid);
    if (isStale) await api.send("DELETE", `${SDN_API}/hostsubnets/${metadata.name}`, undefined, [404]);
  }
  const lacking = cluster.nodes.filter(
    (node) => internalIp(node) && !cluster.hostSubnets.some(({ host }) => host === nameOf(node)),
  );
  if (lacking.length === 0) return;
  // The mirror may not yet show the last pass's writes.
  const taken = new Set((await api.send("GET", `${SDN_API}/hostsubnets`)).items.map(({ subnet }) => subnet));
  // The real allocator varies the second octet first: 10.128.0.0, 10.129.0.0, and so on.
  const free = network.clusterNetworks
    .flatMap(({ CIDR, hostSubnetLength }) => [...subnetsOf(CIDR, 32 - hostSubnetLength)])
    .filter((subnet) => !taken.has(subnet))
    .sort((a, b) => a.split(".")[2] - b.split(".")[2]);
  for (const node of lacking) {
    const metadata = { name: nameOf(node), annotations: { [NODE_UID]: node.metadata.uid } };
    const fields = { host: nameOf(node), hostIP: internalIp(node), subnet: free.shift() };
    await api.send("POST", `${SDN_API}/hostsubnets`, { apiVersion, kind: "HostSubnet", metadata, ...fields }, [409]);
  }
}

async function syncNetNamespaces(api: Api, cluster, seen: Set<string>): Promise<void> {
  const names = cluster.namespaces.map(nameOf);
  for (const name of names) {
    seen.add(name);
    if (cluster.netNamespaces.some(({ netname }) => netname === name)) continue;
    const fields = { metadata: { name }, netname: name, netid: name === "default" ? 0 : randomInt(10, 2 ** 24) };
    await api.send("POST", `${SDN_API}/netnamespaces`, { apiVersion, kind: "NetNamespace", ...fields }, [409]);
  }
  // Only on a deletion: a NetNamespace may be made ahead of its Namespace.
  for (const name of [...seen].filter((each) => !names.includes(each))) {
    await api.send("DELETE", `${SDN_API}/netnamespaces/${name}`, undefined, [404]);
    seen.delete(name);
  }
}

/** Puts each requested egress IP on a reachable node whose ranges hold it, at most one of a project on a node. */
async function placeEgressIps(api: Api, cluster, reachable: Set<string>): Promise<void> {
  const vnidOf = new Map(
    cluster.netNamespaces.flatMap(({ netid, egressIPs = [] }) => egressIPs.map((ip) => [ip, netid])),
  );
  const automatic = cluster.hostSubnets.filter(({ egressCIDRs }) => egressCIDRs?.length);
  const fits = (subnet, ip) => reachable.has(subnet.hostIP) && subnet.egressCIDRs.some((cidr) => holds(cidr, ip));
  const hosted = new Map(
    cluster.hostSubnets.map((subnet) => {
      const keeps = (ip) => !automatic.includes(subnet) || (vnidOf.has(ip) && fits(subnet, ip));
      return [subnet, (subnet.egressIPs ?? []).filter(keeps)];
    }),
  );
  for (const [ip, vnid] of vnidOf) {
    if ([...hosted.values()].flat().includes(ip)) continue;
    const [best] = automatic
      .filter((subnet) => fits(subnet, ip) && !hosted.get(subnet).some((other) => vnidOf.get(other) === vnid))
      .sort((a, b) => hosted.get(a).length - hosted.get(b).length);
    hosted.get(best)?.push(ip);
  }
  for (const subnet of automatic.filter((each) => `${hosted.get(each)}` !== `${each.egressIPs ?? []}`)) {
    const patch = { metadata: { resourceVersion: subnet.metadata.resourceVersion }, egressIPs: hosted.get(subnet) };
    await api.send("PATCH", `${SDN_API}/hostsubnets/${subnet.host}`, patch, [409]);
  }
}

export async function runController(): Promise<void> {
  const api = new Api(apiServer());
  const seen = new Set<string>();
  const sync = reconciler(async () => {
    const [network] = cluster.networks;
    if (!network) return;
    await syncHostSubnets(api, cluster, network);
    if (modeOf(network) === "subnet") return;
    await syncNetNamespaces(api, cluster, seen);
    await placeEgressIps(api, cluster, reachable);
  });
  const cluster = await api.mirror(
    {
      networks: `${SDN_API}/clusternetworks`,
      hostSubnets: `${SDN_API}/hostsubnets`,
      netNamespaces: `${SDN_API}/netnamespaces`,
      nodes: "/api/v1/nodes",
      namespaces: "/api/v1/namespaces",
    },
    sync,
  );
  const hostIps = () => cluster.hostSubnets.map(({ hostIP }) => hostIP);
  const reachable = watchReachable(hostIps, KUBELET_PORT, sync);
  // Nodes count as reachable until they fail, so that a restart moves no address.
  for (const address of hostIps()) reachable.add(address);
}
