import { addressOf, holds, macOf, nth, prefixOf, sizeOf, subnetsOf } from "../common/net.ts";
import { isLive, nameOf } from "../common/objects.ts";
import { annotation, type Config, inCluster } from "./config.ts";

/**
 * Gives each object one value that no other has. It keeps what it gave before or else what `claimOf` finds, and
 * remembers, because the mirror shows a write only a little later.
 */
function allocate(given: Map<string, string>, objects, claimOf, candidatesOf): void {
  const uids = new Set(objects.map(({ metadata }) => metadata.uid));
  for (const uid of given.keys()) if (!uids.has(uid)) given.delete(uid);
  for (const offer of [(object) => [claimOf(object)], candidatesOf]) {
    for (const object of objects.filter(({ metadata }) => !given.has(metadata.uid))) {
      const taken = new Set(given.values());
      for (const value of offer(object)) {
        if (!value || taken.has(value)) continue;
        given.set(object.metadata.uid, value);
        break;
      }
    }
  }
}

/** Decides the annotations of nodes and pods. */
export class Allocator {
  readonly #config: Config;
  readonly #subnets = new Map<string, string>();
  readonly #ids = new Map<string, string>();
  readonly #addresses = new Map<string, string>();
  readonly #cursors = new Map<string, number>();

  constructor(config: Config) {
    this.#config = config;
  }

  /** A subnet that is already there stays if it lies in a cluster network. Its length is not checked. */
  nodes(nodes): [object, object][] {
    const { clusterNetworks, join } = this.#config;
    const preset = (node) => annotation(node, "node-subnets")?.default?.find((cidr) => inCluster(this.#config, cidr));
    allocate(this.#subnets, nodes, preset, () =>
      clusterNetworks.flatMap(({ cidr, hostPrefix }) => [...subnetsOf(cidr, hostPrefix)]),
    );
    allocate(
      this.#ids,
      nodes,
      (node) => annotation(node, "node-id"),
      () => nodes.map((_, index) => `${index + 2}`),
    );
    return nodes.map((node) => {
      const id = this.#ids.get(node.metadata.uid);
      const values = {
        "node-subnets": { default: [this.#subnets.get(node.metadata.uid)] },
        "node-id": id,
        "network-ids": { default: "0" },
        "node-gateway-router-lrp-ifaddr": { ipv4: `${nth(join, Number(id))}/${prefixOf(join)}` },
      };
      return [node, values];
    });
  }

  /** In turn, so that a freed address is not used again at once. */
  *#addressesOf(subnet: string): Generator<string> {
    const count = sizeOf(subnet) - 4;
    for (let tries = 0; tries < count; tries++) {
      const cursor = this.#cursors.get(subnet) ?? 0;
      this.#cursors.set(subnet, (cursor + 1) % count);
      yield nth(subnet, 3 + cursor);
    }
  }

  /** Like the real master, it also gives an address to pods that still run on the SDN. */
  pods(allPods, nodes): [object, object][] {
    const { clusterNetworks, serviceNetwork, join } = this.#config;
    const subnets = new Map(nodes.map((node) => [nameOf(node), this.#subnets.get(node.metadata.uid)]));
    const subnetOf = (pod) => subnets.get(pod.spec.nodeName);
    const pods = allPods.filter((pod) => isLive(pod) && !pod.spec.hostNetwork && subnetOf(pod));
    const claimOf = (pod) => {
      const cidr = annotation(pod, "pod-networks")?.default.ip_address;
      return cidr && holds(subnetOf(pod), cidr) && addressOf(cidr);
    };
    allocate(this.#addresses, pods, claimOf, (pod) => this.#addressesOf(subnetOf(pod)));
    return pods.map((pod) => {
      const address = this.#addresses.get(pod.metadata.uid);
      const [cidr, gateway] = [`${address}/${prefixOf(subnetOf(pod))}`, nth(subnetOf(pod), 1)];
      const ranges = [...clusterNetworks.map((network) => network.cidr), serviceNetwork, join];
      const network = {
        ip_addresses: [cidr],
        mac_address: macOf(address),
        gateway_ips: [gateway],
        routes: ranges.map((dest) => ({ dest, nextHop: gateway })),
        ip_address: cidr,
        gateway_ip: gateway,
      };
      return [pod, { "pod-networks": { default: network } }];
    });
  }
}
