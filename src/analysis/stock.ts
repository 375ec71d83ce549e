import { creating, type Edit, patching } from "../model/changes.ts";
import { indexBy } from "../model/collections.ts";
import { KINDS } from "../model/kinds.ts";
import { NAMESPACE_NAME_LABEL, OVN_EGRESS_ASSIGNABLE, OVN_MULTICAST, SDN_MULTICAST } from "../model/names.ts";
import { identity } from "../model/objects/meta.ts";
import type { Objects, Snapshot } from "../model/snapshot.ts";

function egressIpEdits({ HostSubnet, NetNamespace, Node }: Objects): Edit[] {
  const nodes = indexBy(Node, ({ metadata }) => metadata.name);
  const subnets = HostSubnet.filter(({ egressCIDRs, egressIPs }) => egressCIDRs?.length || egressIPs?.length);
  const labelled = subnets.flatMap(({ metadata }) => nodes.get(metadata.name) ?? []);
  // With no such HostSubnet it stops, and one without a Node fails every pass.
  if (subnets.length === 0 || labelled.length < subnets.length) return [];
  return [
    ...labelled.map((node) => patching(node, { metadata: { labels: { [OVN_EGRESS_ASSIGNABLE]: "" } } })),
    ...NetNamespace.filter(({ egressIPs }) => egressIPs?.length).map(({ metadata, netname, egressIPs }) =>
      creating({
        ...identity(KINDS.EgressIP, `egressip-${metadata.name}`),
        spec: { egressIPs, namespaceSelector: { matchLabels: { [NAMESPACE_NAME_LABEL]: netname ?? metadata.name } } },
      }),
    ),
  ];
}

/** What the Cluster Network Operator does by itself (`pkg/controller/operconfig/migration.go`). */
export function stockEdits({ objects }: Snapshot): Edit[] {
  // Of several policies in a namespace the last one wins.
  const firewalls = objects.EgressNetworkPolicy.map(({ metadata, spec }) =>
    creating({ ...identity(KINDS.EgressFirewall, "default", metadata.namespace), spec }),
  );
  const multicast = objects.NetNamespace.filter(({ metadata }) => metadata.annotations?.[SDN_MULTICAST] === "true").map(
    ({ metadata }) =>
      patching(identity(KINDS.Namespace, metadata.name), { metadata: { annotations: { [OVN_MULTICAST]: "true" } } }),
  );
  return [...firewalls, ...multicast, ...egressIpEdits(objects)];
}
