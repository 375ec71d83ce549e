import { cached, indexBy } from "../../model/collections.ts";
import { HOST_NETWORK_NAMESPACE } from "../../model/names.ts";
import { pathOf } from "../../model/objects/meta.ts";
import type { PolicyPeer } from "../../model/objects/policy.ts";
import { bare, nth } from "../annotations.ts";
import type { PlacedPod } from "./intent.ts";
import type { AddressSet } from "./northbound.ts";
import { difference, type Zone } from "./zone.ts";

/** The second is the name in upstream's own manifests. */
const HOST_NAMESPACES = [HOST_NETWORK_NAMESPACE, "ovn-host-network"];

function addressesOf(pods: readonly PlacedPod[]): Set<string> {
  return new Set(pods.map(({ ip }) => ip));
}

/** The address sets of a database, and whether they hold the peers that policies name. */
export class Peers {
  readonly #zone: Zone;
  readonly #byName: ReadonlyMap<string, AddressSet>;
  readonly #verdicts = new Map<string, string | undefined>();
  #pods: Map<string, PlacedPod> | undefined;

  constructor(zone: Zone) {
    this.#zone = zone;
    this.#byName = indexBy(zone.nb.addressSets.values(), ({ name }) => name);
  }

  readonly #label = (address: string): string => {
    this.#pods ??= indexBy([...this.#zone.intent.podsOnNode.values()].flat(), ({ ip }) => ip);
    const placed = this.#pods.get(address);
    return placed ? `${address} (pod ${pathOf(placed.pod)})` : address;
  };

  /** Each namespace's own set is checked here, once, however many policies use it. */
  checkNamespaces(): void {
    const { intent, ledger } = this.#zone;
    const sets = indexBy(
      [...this.#byName.values()].filter(({ ownerType }) => ownerType === "Namespace"),
      ({ owner }) => owner,
    );
    for (const { metadata } of intent.objects.Namespace) {
      const { name } = metadata;
      const found = new Set(sets.get(name)?.addresses);
      const expected = addressesOf(intent.podsIn(name).filter(({ portName }) => portName));
      if (name === HOST_NETWORK_NAMESPACE || (HOST_NAMESPACES.includes(name) && found.size > 0)) {
        for (const { subnet, join } of intent.nodes.values()) {
          if (!subnet) continue;
          expected.add(nth(subnet, 2));
          if (join) expected.add(bare(join));
          // After a live migration it may still hold the SDN's host address.
          found.delete(nth(subnet, 1));
        }
      }
      const wrong = sets.has(name) ? difference(expected, found, this.#label) : "is missing";
      if (wrong && !metadata.deletionTimestamp)
        ledger.fault(
          `Namespace/${name}`,
          `The address set by which policies select it ${wrong}. Restarting ovnkube's controller rebuilds it.`,
        );
    }
  }

  #compareNamespaces(peers: readonly PolicyPeer[], sets: readonly AddressSet[]): string | undefined {
    const expected = new Set(
      peers.flatMap((peer) => [...this.#zone.intent.namespacesOf(peer.namespaceSelector ?? {})]),
    );
    return difference(expected, new Set(sets.map(({ owner }) => owner)), (name) => `the namespace ${name}`);
  }

  #comparePods(namespace: string, peers: readonly PolicyPeer[], sets: readonly AddressSet[]): string | undefined {
    const { intent } = this.#zone;
    const pods = peers.flatMap(({ namespaceSelector, podSelector }) =>
      namespaceSelector ? intent.podsAcross(namespaceSelector, podSelector) : intent.podsIn(namespace, podSelector),
    );
    return difference(addressesOf(pods), new Set(sets.flatMap(({ addresses }) => addresses)), this.#label);
  }

  /** What is wrong with the sets that a match names, for a policy of that namespace. */
  compare(namespace: string, peers: readonly PolicyPeer[] | undefined, match: string): string | undefined {
    const names = Array.from(match.matchAll(/\$(\w+)/g), ([, name]) => name as string);
    const missing = names.find((name) => !this.#byName.has(name));
    if (missing) return `names the address set ${missing}, which is missing`;
    if (!peers) return undefined;
    const sets = names.map((name) => this.#byName.get(name) as AddressSet);
    const whole = sets.filter(({ ownerType }) => ownerType === "Namespace");
    const chosen = sets.filter(({ ownerType }) => ownerType !== "Namespace");
    const byPod = peers.filter(({ podSelector }) => podSelector);
    const scope = byPod.some(({ namespaceSelector }) => !namespaceSelector) ? namespace : "";
    return (
      this.#compareNamespaces(
        peers.filter(({ podSelector }) => !podSelector),
        whole,
      ) ??
      cached(this.#verdicts, JSON.stringify([scope, byPod, chosen.map(({ name }) => name)]), () =>
        this.#comparePods(namespace, byPod, chosen),
      )
    );
  }
}
