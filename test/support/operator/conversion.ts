// The network operator's own conversion, faults included. An error ends the pass, and sets no condition.
import { NAMESPACE_NAME_LABEL, OVN_EGRESS_ASSIGNABLE, OVN_MULTICAST, SDN_MULTICAST } from "../../../src/model/names.ts";
import { K, OVN } from "./objects.ts";

const SAVED_CIDRS = "networkoperator.openshift.io/sdn-to-ovn-migration";

async function copyRules(api, from, to) {
  for (const { metadata, spec } of await api.list(from)) {
    await api.apply(to, { metadata: { name: "default", namespace: metadata.namespace }, spec });
  }
}

const forward = {
  egressFirewall: (api) => copyRules(api, K.EgressNetworkPolicy, K.EgressFirewall),
  async multicast(api) {
    for (const { metadata } of await api.list(K.NetNamespace)) {
      if (metadata.annotations?.[SDN_MULTICAST] !== "true") continue;
      await api.patch(K.Namespace, metadata.name, { metadata: { annotations: { [OVN_MULTICAST]: "true" } } });
    }
  },
  async egressIP(api) {
    const hosts = (await api.list(K.HostSubnet)).filter((host) => host.egressCIDRs || host.egressIPs);
    for (const { host, egressCIDRs } of hosts) {
      const annotations = egressCIDRs && { [SAVED_CIDRS]: JSON.stringify({ EgressCIDRs: egressCIDRs }) };
      await api.patch(K.Node, host, { metadata: { labels: { [OVN_EGRESS_ASSIGNABLE]: "" }, annotations } });
      await api.patch(K.HostSubnet, host, { egressCIDRs: null, egressIPs: null });
    }
    for (const { netname, egressIPs } of hosts.length > 0 ? await api.list(K.NetNamespace) : []) {
      if (!egressIPs) continue;
      const namespaceSelector = { matchLabels: { [NAMESPACE_NAME_LABEL]: netname } };
      await api.apply(K.EgressIP, {
        metadata: { name: `egressip-${netname}` },
        spec: { egressIPs, namespaceSelector },
      });
      await api.patch(K.NetNamespace, netname, { egressIPs: null });
    }
  },
};

const backward = {
  // The SDN's schema has no ports and no nodeSelector, so such a rule fails every pass.
  egressFirewall: (api) => copyRules(api, K.EgressFirewall, K.EgressNetworkPolicy),
  async multicast(api) {
    for (const { metadata } of await api.list(K.Namespace)) {
      if (metadata.annotations?.[OVN_MULTICAST] !== "true") continue;
      await api.patch(K.NetNamespace, metadata.name, { metadata: { annotations: { [SDN_MULTICAST]: "true" } } });
      await api.patch(K.Namespace, metadata.name, { metadata: { annotations: { [OVN_MULTICAST]: null } } });
    }
  },
  // A pinned address never returns: its node gets the whole machine network.
  async egressIP(api) {
    for (const { metadata } of await api.list(K.Node)) {
      if (metadata.labels[OVN_EGRESS_ASSIGNABLE] === undefined) continue;
      const egressCIDRs = JSON.parse(metadata.annotations[SAVED_CIDRS] ?? "{}").EgressCIDRs ?? ["192.0.2.0/24"];
      await api.patch(K.HostSubnet, metadata.name, { egressCIDRs });
    }
    for (const { spec } of await api.list(K.EgressIP)) {
      const netname = spec.namespaceSelector.matchLabels[NAMESPACE_NAME_LABEL];
      await api.patch(K.NetNamespace, netname, { egressIPs: spec.egressIPs });
    }
  },
};

export async function convert(api, { networkType, features }) {
  for (const [feature, run] of Object.entries(networkType === OVN ? forward : backward)) {
    if (!features || features[feature]) await run(api);
  }
}
