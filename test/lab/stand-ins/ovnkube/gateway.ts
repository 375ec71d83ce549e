// The gateway bridge, where the host and its gateway router share one address and one MAC.
import type { Chain } from "../common/iptables.ts";
import { addressOf } from "../common/net.ts";
import type { Config } from "./config.ts";
import { hasClusterIp, outsideAddresses } from "./services.ts";

const ZONE = { uplink: 64000, host: 64001, ovn: 64002 };
const [FROM_WIRE, TO_ROUTER, TO_HOST, HAIRPIN, HAIRPIN_REPLY] = [1, 2, 3, 4, 5];

/** Each way into a Service from outside. A NodePort has no `address`. */
function entrances(services) {
  return services.filter(hasClusterIp).flatMap((service) =>
    service.spec.ports.flatMap(({ protocol, port, nodePort }) => {
      const common = { protocol: protocol.toLowerCase(), target: `${service.spec.clusterIP}:${port}` };
      return [
        ...(nodePort ? [{ ...common, port: nodePort }] : []),
        ...outsideAddresses(service).map((address) => ({ ...common, address, port })),
      ];
    }),
  );
}

/** `wire` and `patch` are port numbers. No flow translates an address to itself, which can abort OVS 3.1. */
export function gatewayFlows(config: Config, { wire, patch, mac, cidr }, services): string[] {
  const node = addressOf(cidr);
  const { masquerade, serviceNetwork, genevePort } = config;
  const leave = (owner: number, nat = "") =>
    `ct(commit,zone=${ZONE.uplink},${nat}exec(set_field:${owner}->ct_mark)),output:${wire}`;
  const flows = [
    [0, 700, `in_port=${wire},udp,tp_dst=${genevePort}`, "LOCAL"],
    [0, 700, `in_port=LOCAL,udp,tp_dst=${genevePort}`, `output:${wire}`],

    // The host as a client of Services.
    [0, 510, `in_port=LOCAL,ip,nw_src=${masquerade.host},nw_dst=${serviceNetwork}`, `resubmit(,${TO_ROUTER})`],
    [
      0,
      500,
      `in_port=LOCAL,ip,nw_dst=${serviceNetwork}`,
      `ct(commit,zone=${ZONE.host},nat(src=${masquerade.host}),table=${TO_ROUTER})`,
    ],
    [
      0,
      510,
      `in_port=${patch},ip,nw_src=${serviceNetwork},nw_dst=${masquerade.host}`,
      `ct(zone=${ZONE.host},nat,table=${TO_HOST})`,
    ],
    [TO_ROUTER, 0, "ip", `set_field:${mac}->eth_dst,output:${patch}`],
    [TO_HOST, 0, "ip", `move:eth_dst->eth_src,set_field:${mac}->eth_dst,LOCAL`],

    // The host as a backend.
    [
      0,
      500,
      `in_port=${patch},ip,nw_src=${node},nw_dst=${masquerade.host}`,
      `ct(commit,zone=${ZONE.host},nat(dst=${node}),table=${HAIRPIN})`,
    ],
    [HAIRPIN, 0, "ip", `ct(commit,zone=${ZONE.ovn},nat(src=${masquerade.ovn}),table=${TO_HOST})`],
    [0, 500, `in_port=LOCAL,ip,nw_dst=${masquerade.ovn}`, `ct(zone=${ZONE.ovn},nat,table=${HAIRPIN_REPLY})`],
    [HAIRPIN_REPLY, 0, "ip", `ct(zone=${ZONE.host},nat,table=${TO_ROUTER})`],

    ...entrances(services).flatMap(({ protocol, address, port }) => [
      [0, 110, `in_port=${wire},${protocol},${address ? `nw_dst=${address},` : ""}tp_dst=${port}`, `output:${patch}`],
      [0, 110, `in_port=${patch},${protocol},${address ? `nw_src=${address},` : ""}tp_src=${port}`, `output:${wire}`],
      ...(address ? [[0, 110, `in_port=${wire},arp,arp_op=1,arp_tpa=${address}`, "LOCAL"]] : []),
    ]),

    // Connections to the outside, marked with whose they are. An egress IP is not used towards a node.
    [0, 108, `in_port=${patch},ip,nw_dst=${serviceNetwork}`, "drop"],
    ...config.clusterNetworks.map((network) => [0, 107, `in_port=${patch},ip,nw_src=${network.cidr}`, "drop"]),
    [0, 106, `in_port=${patch},ip,nw_src=${node}`, leave(1)],
    [0, 105, `in_port=${patch},ip,pkt_mark=1008`, leave(1, `nat(src=${node}),`)],
    [0, 100, `in_port=${patch},ip`, leave(1)],
    [0, 100, "in_port=LOCAL,ip", leave(2)],
    [0, 50, `in_port=${wire},ip`, `ct(zone=${ZONE.uplink},nat,table=${FROM_WIRE})`],
    ...["+est", "+rel"].map((state) => [FROM_WIRE, 100, `ip,ct_state=+trk${state},ct_mark=1`, `output:${patch}`]),
    [FROM_WIRE, 0, "ip", "LOCAL"],

    [0, 10, `in_port=${wire},dl_dst=${mac}`, `output:${patch},LOCAL`],
    [0, 0, "", "NORMAL"],
  ];
  return flows.map(
    ([table, priority, match, actions]) => `table=${table},priority=${priority},${match},actions=${actions}`,
  );
}

/** The host's own connections to a NodePort or an external address are turned into ones to the cluster IP. */
export function hostChains(managementIp: string, services): Chain[] {
  const dnat = (match: string, { protocol, port, target }) =>
    `-p ${protocol} ${match} --dport ${port} -j DNAT --to-destination ${target}`;
  const all = entrances(services);
  const nat = (name: string, from: string[], rules: string[] = []) => ({
    table: "nat",
    name: `OVN-KUBE-${name}`,
    from,
    rules,
  });
  return [
    nat(
      "NODEPORT",
      ["OUTPUT", "PREROUTING"],
      all.flatMap((each) => (each.address ? [] : dnat("-m addrtype --dst-type LOCAL", each))),
    ),
    nat(
      "EXTERNALIP",
      ["OUTPUT", "PREROUTING"],
      all.flatMap((each) => (each.address ? dnat(`-d ${each.address}`, each) : [])),
    ),
    nat("SNAT-MGMTPORT", ["POSTROUTING -o ovn-k8s-mp0"], [`-j SNAT --to-source ${managementIp}`]),
    nat("ETP", ["PREROUTING"]),
    nat("EGRESS-SVC", ["POSTROUTING"]),
    nat("ITP", ["OUTPUT"]),
    { ...nat("ITP", ["OUTPUT"]), table: "mangle" },
  ];
}
