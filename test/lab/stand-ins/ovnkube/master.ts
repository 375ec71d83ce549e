import { existsSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { connect as connectTls } from "node:tls";
import type { Api } from "../common/api.ts";
import { addressOf, macOf, nth } from "../common/net.ts";
import { nameOf } from "../common/objects.ts";
import { ovsReady } from "../common/ovs.ts";
import { reconciler, until, watchReachable } from "../common/process.ts";
import { Allocator } from "./allocator.ts";
import {
  annotate,
  type Config,
  certificatesOf,
  connectApi,
  DATABASE_PORT,
  databaseHost,
  readConfig,
  validate,
} from "./config.ts";
import { OVN_RUN } from "./daemons.ts";
import { Northbound } from "./database.ts";
import { assignEgressIps, isEgressNode } from "./egress-ip.ts";
import { nodesOf, northboundOf } from "./northbound.ts";
import type { Rows } from "./rows.ts";

const OVN_API = "/apis/k8s.ovn.org/v1";

function connector(config: Config, host: string) {
  const port = DATABASE_PORT.nb;
  if (config.transport !== "ssl") return () => connect({ host, port });
  const [key, cert, ca] = certificatesOf("ovncontroller").map((file) => readFileSync(file));
  // The real one checks the server's certificate against this name, not against its address.
  return () => connectTls({ host, port, key, cert, ca, servername: "ovncontroller" });
}

/** Beyond the real rows. Here, a router that has to ask for a neighbour's MAC costs the connection a second. */
function addNeighbours(rows: Rows, config: Config, nodes): void {
  const gateways = nodes.filter(({ gateway }) => gateway);
  const bind = (logical_port: string, ip: string, mac: string) =>
    rows.value("Static_MAC_Binding", "", { logical_port, ip, mac, override_dynamic_mac: true });
  for (const { name } of gateways) {
    bind(`rtoj-GR_${name}`, nth(config.join, 1), macOf(nth(config.join, 1)));
    for (const { gateway } of gateways.filter((other) => other.name !== name)) {
      bind(`rtoe-GR_${name}`, addressOf(gateway["ip-address"]), gateway["mac-address"]);
    }
  }
}

async function reportFirewalls(api: Api, errors: Map<object, string | undefined>): Promise<void> {
  for (const [{ metadata, status: current }, error] of errors) {
    const status = error ? "EgressFirewall Rules not correctly applied" : "EgressFirewall Rules applied";
    if (current?.status === status) continue;
    const path = `${OVN_API}/namespaces/${metadata.namespace}/egressfirewalls/${metadata.name}/status`;
    const messages = [["global", status, ...(error ? [error] : [])].join(": ")];
    await api.send("PATCH", path, { status: { status, messages } }, [404]);
  }
}

async function reportEgressIps(api: Api, assigned: Map<object, object[]>): Promise<void> {
  for (const [{ metadata, status }, items] of assigned) {
    if (JSON.stringify(items) === JSON.stringify(status?.items ?? [])) continue;
    const patch = { metadata: { resourceVersion: metadata.resourceVersion }, status: { items } };
    await api.send("PATCH", `${OVN_API}/egressips/${metadata.name}`, patch, [404, 409]);
  }
}

export async function runMaster(): Promise<void> {
  const config = readConfig();
  const api = connectApi();
  const host = await databaseHost(api, config);
  await until("ovn-northd", () => existsSync(`${OVN_RUN}/ovn-northd.pid`));
  await ovsReady();
  validate(config);
  const northbound = new Northbound(connector(config, host));
  const lease = {
    apiVersion: "coordination.k8s.io/v1",
    kind: "Lease",
    metadata: { name: "ovn-kubernetes-master" },
    spec: { holderIdentity: config.node },
  };
  await api.ensure(`/apis/coordination.k8s.io/v1/namespaces/${config.namespace}/leases`, lease, "PUT");

  const allocator = new Allocator(config);
  const podPath = ({ metadata }) => `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
  const pass = async () => {
    // The lists are replaced while this waits.
    const now = { ...cluster, nodes: cluster.nodes.toSorted((a, b) => (nameOf(a) < nameOf(b) ? -1 : 1)) };
    await Promise.all([
      ...allocator
        .nodes(now.nodes)
        .map(([node, values]) => annotate(api, `/api/v1/nodes/${nameOf(node)}`, node, values)),
      ...allocator.pods(now.pods, now.nodes).map(([pod, values]) => annotate(api, podPath(pod), pod, values)),
    ]);
    const { rows, firewallErrors } = northboundOf(now, config);
    addNeighbours(rows, config, nodesOf(now));
    await northbound.write(rows);
    await reportFirewalls(api, firewallErrors);
    await reportEgressIps(api, assignEgressIps(now.egressIps ?? [], nodesOf(now), reachable));
  };
  const sync = reconciler(pass);
  const cluster = await api.mirror(
    {
      nodes: "/api/v1/nodes",
      namespaces: "/api/v1/namespaces",
      pods: "/api/v1/pods",
      services: "/api/v1/services",
      slices: "/apis/discovery.k8s.io/v1/endpointslices",
      policies: "/apis/networking.k8s.io/v1/networkpolicies",
      ...(config.egressFirewall ? { firewalls: `${OVN_API}/egressfirewalls` } : {}),
      ...(config.egressIp ? { egressIps: `${OVN_API}/egressips` } : {}),
    },
    sync,
  );
  const egressNodes = () => nodesOf(cluster).filter((node) => isEgressNode(node) && node.gateway);
  const reachable = watchReachable(
    () => egressNodes().map(({ managementIp }) => managementIp),
    config.healthPort,
    sync,
  );
  // So that a restart moves no address.
  for (const { managementIp } of egressNodes()) reachable.add(managementIp);
  await sync();
}
