import type * as ovn from "../../model/objects/ovn.ts";
import type * as policy from "../../model/objects/policy.ts";
import type * as sdn from "../../model/objects/sdn.ts";
import { A_FEW, object, port, protocol, selector } from "./common.ts";
import * as s from "./shape.ts";

const hostBits = s.between(0, 32);

export const clusterNetwork = object<sdn.ClusterNetwork>({
  clusterNetworks: s.list(s.struct({ CIDR: s.must(s.text), hostSubnetLength: s.must(hostBits) })),
  network: s.text,
  hostsubnetlength: hostBits,
  serviceNetwork: s.text,
  pluginName: s.text,
  vxlanPort: port,
  mtu: s.integer,
});

export const hostSubnet = object<sdn.HostSubnet>({
  host: s.text,
  hostIP: s.text,
  subnet: s.text,
  egressIPs: s.texts,
  egressCIDRs: s.texts,
});

export const netNamespace = object<sdn.NetNamespace>({
  netname: s.text,
  netid: s.must(s.between(0, 2 ** 24 - 1)),
  egressIPs: s.texts,
});

const destination = { cidrSelector: s.text, dnsName: s.text };

/** An absent spec is an error here: that is how a YAML file that was cut short looks. */
export const egressNetworkPolicy = object<sdn.EgressNetworkPolicy>({
  spec: s.must(s.struct({ egress: s.list(s.struct({ type: s.must(s.text), to: s.must(s.struct(destination)) })) })),
});

export const egressFirewall = object<ovn.EgressFirewall>({
  spec: s.must(
    s.struct({
      egress: s.list(
        s.struct({
          type: s.must(s.text),
          to: s.must(s.struct({ ...destination, nodeSelector: selector })),
          ports: s.list(s.struct({ protocol: s.must(protocol), port: s.must(port, 0) })),
        }),
      ),
    }),
    {},
  ),
  status: s.struct({ status: s.text, messages: s.texts }),
});

export const egressIp = object<ovn.EgressIP>({
  spec: s.must(
    s.struct({ egressIPs: s.must(s.texts, []), namespaceSelector: s.must(selector, {}), podSelector: selector }),
  ),
  status: s.struct({ items: s.list(s.struct({ node: s.must(s.text), egressIP: s.must(s.text) })) }),
});

export const attachment = object<ovn.NetworkAttachmentDefinition>({ spec: s.struct({ config: s.text }) });

const peers = s.list(
  s.struct<policy.PolicyPeer>({
    podSelector: selector,
    namespaceSelector: selector,
    ipBlock: s.struct({ cidr: s.must(s.text), except: s.texts }),
  }),
);
const ports = s.shared(s.list(s.struct<policy.PolicyPort>({ protocol, port: s.integerOrText, endPort: port })), A_FEW);

export const networkPolicy = object<policy.NetworkPolicy>({
  spec: s.must(
    s.struct({
      podSelector: s.must(selector, {}),
      policyTypes: s.shared(s.list(s.oneOf("Ingress", "Egress")), A_FEW),
      ingress: s.shared(s.list(s.struct({ from: peers, ports })), A_FEW),
      egress: s.shared(s.list(s.struct({ to: peers, ports })), A_FEW),
    }),
    {},
  ),
});

const adminPeer = s.struct<policy.AdminPeer>({
  namespaces: selector,
  pods: s.struct({ namespaceSelector: s.must(selector, {}), podSelector: s.must(selector, {}) }),
  nodes: selector,
  networks: s.texts,
});

const adminRules = s.list(
  s.struct<policy.AdminRule>({
    name: s.text,
    action: s.must(s.oneOf("Allow", "Deny", "Pass")),
    from: s.list(adminPeer),
    to: s.list(adminPeer),
    ports: s.list(
      s.struct({
        portNumber: s.struct({ protocol, port: s.must(port) }),
        portRange: s.struct({ protocol, start: s.must(port), end: s.must(port) }),
        namedPort: s.text,
      }),
    ),
  }),
);

export const adminPolicy = object<policy.AdminNetworkPolicy>({
  spec: s.must(s.struct({ priority: s.integer, subject: s.must(adminPeer), ingress: adminRules, egress: adminRules })),
});
