// What ovnkube-node sets up on a node, and leaves there when it stops.
import { readFileSync } from "node:fs";
import { holds, macOf, nth, prefixOf } from "../common/net.ts";
import { vsctl } from "../common/ovs.ts";
import { die, ip, run, sh } from "../common/process.ts";
import { type Config, DATABASE_PORT } from "./config.ts";

const MANAGEMENT_PORT = "ovn-k8s-mp0";

/** The addresses of the host's own interfaces, with their prefix lengths. */
export async function hostAddresses(config: Config): Promise<{ link: string; cidr: string }[]> {
  return JSON.parse(await run(["ip", "-4", "-json", "address", "show", "scope", "global"]))
    .filter(({ ifname }) => ifname !== MANAGEMENT_PORT)
    .flatMap(({ ifname, addr_info = [] }) => addr_info.map((address) => ({ ...address, link: ifname })))
    .filter(({ local }) => local && !holds(config.masquerade.range, local))
    .map(({ link, local, prefixlen }) => ({ link, cidr: `${local}/${prefixlen}` }));
}

/** The real one would make a bridge of a plain interface. The manifests always hand it one, so this does not. */
export async function findGateway(config: Config, nodeIp: string) {
  const [route] = JSON.parse(await run(["ip", "-4", "-json", "route", "show", "default"]));
  const bridge = config.gatewayInterface ?? route?.dev;
  const uplink = (await vsctl(`br-get-external-id ${bridge} bridge-uplink`)) || bridge.replace(/^br/, "");
  const wire = await vsctl(`get Interface ${uplink} ofport`).catch(() => die(`failed to get ofport of ${uplink}`));
  const held = (await hostAddresses(config)).find(({ link, cidr }) => link === bridge && cidr.startsWith(`${nodeIp}/`));
  if (!held || route?.dev !== bridge) die(`${bridge} lacks the node's address or the default route`);
  const mac = readFileSync(`/sys/class/net/${bridge}/address`, "utf8").trim();
  return { bridge, wire, mac, cidr: held.cidr, nextHop: route.gateway };
}

/** Points ovn-controller at the southbound database and adds the management port. Gives the chassis id. */
export async function configureSwitch(config: Config, { databaseHost, nodeIp, bridge, managementIp }): Promise<string> {
  const ids = {
    "ovn-remote": `"${config.transport}:${databaseHost}:${DATABASE_PORT.sb}"`,
    "ovn-encap-type": "geneve",
    "ovn-encap-ip": nodeIp,
    "ovn-remote-probe-interval": 100_000,
    "ovn-openflow-probe-interval": 180,
    "ovn-monitor-all": true,
    "ovn-bridge-mappings": `"physnet:${bridge}"`,
    hostname: config.node,
  };
  const settings = Object.entries(ids).map(([key, value]) => `external_ids:${key}=${value}`);
  const chassis = await vsctl(
    `set Open_vSwitch . ${settings.join(" ")} other_config:bundle-idle-timeout=180`,
    `--may-exist add-port br-int ${MANAGEMENT_PORT}`,
    `set Interface ${MANAGEMENT_PORT} type=internal mtu_request=${config.mtu} mac="${macOf(managementIp)}"`,
    `set Interface ${MANAGEMENT_PORT} external_ids:iface-id=k8s-${config.node}`,
    "get Open_vSwitch . external_ids:system-id",
  );
  return chassis.replaceAll('"', "");
}

export async function addRoutes(config: Config, { bridge, subnet, nodeIp }): Promise<void> {
  const { masquerade, serviceNetwork } = config;
  const router = nth(subnet, 1);
  const viaRouter = `via ${router} dev ${MANAGEMENT_PORT}`;
  const neighbour = (address: string, link: string) =>
    `neighbour replace ${address} lladdr ${macOf(address)} dev ${link} nud permanent`;
  await ip([
    `link set ${MANAGEMENT_PORT} up`,
    `address replace ${nth(subnet, 2)}/${prefixOf(subnet)} dev ${MANAGEMENT_PORT}`,
    neighbour(router, MANAGEMENT_PORT),
    ...[...config.clusterNetworks.map(({ cidr }) => cidr), masquerade.localOnly].map(
      (to) => `route replace ${to} ${viaRouter}`,
    ),
    `route replace ${serviceNetwork} ${viaRouter} table 7`,
    `address replace ${masquerade.host}/${prefixOf(masquerade.range)} dev ${bridge}`,
    ...[masquerade.ovn, masquerade.nextHop].map((address) => neighbour(address, bridge)),
    `route replace ${masquerade.ovn} dev ${bridge} src ${nodeIp}`,
    `route replace ${serviceNetwork} via ${masquerade.nextHop} dev ${bridge} mtu ${config.mtu}`,
  ]);
  await sh("ip rule | grep -q 0x1745ec || ip rule add fwmark 0x1745ec lookup 7 priority 30");
}

/** A userspace tunnel drops its first packet to a peer whose MAC it has not seen. This shows it an ARP reply. */
export function introducePeers({ bridge, nodeIp, peers }): void {
  for (const peer of peers)
    run(["busybox", "arping", "-f", "-w", "30", "-I", bridge, "-s", nodeIp, peer]).catch(() => {});
}
