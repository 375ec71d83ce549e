import { NODES } from "../../lab/support/layout.ts";

// Left out: what follows the pods (the proxy's rules for each endpoint, veths), and addresses that may move between nodes.
const SCRIPT = `
  ip -o -4 address show | awk '!/:eip|\\/32 /{ print "address", $2, $4 }'
  ip route show table all | grep -v 'table local\\|^fe80' | sed 's/^/route /; s/ *$//'
  ip rule | sed 's/^/rule /'
  ip neighbour show nud permanent | sed 's/^/neighbour /'
  ovs-vsctl list-br | sed 's/^/bridge /'
  ovs-vsctl --bare --columns=name list Port | grep 'ovn\\|patch\\|^eth0$' | sed 's/^/port /'
  ovs-vsctl get Open_vSwitch . external_ids other_config ssl | sed 's/^/ovs /'
  ovs-vsctl br-get-external-id br-ex 2>/dev/null | sed 's/^/br-ex /'
  ovs-ofctl --no-stats dump-flows br-ex 2>/dev/null | sed 's/^/br-ex /'
  iptables-save | grep -v '^#\\|KUBE-S[EV][PC]\\|KUBE-EXT-\\|192.168.126.200\\|has no endpoints' | sed 's/ \\[.*//; s/^/iptables /'
  find /etc/cni/net.d /opt/cni/bin /var/lib /var/log /run /run/openvswitch -maxdepth 1 |
    grep 'cni/\\|ovn\\|br-int' | sed 's/^/file /'
`;

/** What a plugin can leave on each node of the lab, as sorted lines that begin with their kind. */
export async function nodeState(lab): Promise<Record<string, string[]>> {
  const lines = async (node: string) => (await lab.on(node, `set +e +o pipefail; ${SCRIPT}`)).trim().split("\n").sort();
  return Object.fromEntries(await Promise.all(NODES.map(async (node) => [node, await lines(node)])));
}
