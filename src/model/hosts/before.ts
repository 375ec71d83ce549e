// Each node's network as it is today, put together from all that describes it.
import { cached, indexBy } from "../collections.ts";
import { type Node, nodeIp } from "../objects/core.ts";
import { refOf } from "../objects/meta.ts";
import { matches } from "../selectors.ts";
import type { Snapshot } from "../snapshot.ts";
import {
  DEFAULT_ROUTE,
  type Hints,
  type HostFacts,
  holds,
  type Link,
  type NodeReading,
  type Route,
  type Rule,
} from "./facts.ts";
import { routeText, ruleText } from "./ip-syntax.ts";
import { type Declared, machineConfigsOf } from "./machine-configs.ts";
import { factsOfNmstate } from "./nmstate.ts";

export interface Origin {
  /** It is on the node now. */
  readonly seen: boolean;
  /** The policies and MachineConfigs that ask for it. */
  readonly sources: string[];
}

export interface HostBefore {
  readonly node: Node;
  readonly address: string | undefined;
  readonly links: ReadonlyMap<string, Link>;
  readonly routes: readonly (Route & Origin)[];
  readonly rules: readonly (Rule & Origin)[];
  readonly hints: Hints;
  /** Whether the node's own routing table is known. Otherwise only what objects add to it is. */
  readonly routesSeen: boolean;
  readonly reading: NodeReading | undefined;
  /** Its NodeNetworkState, where that is what was seen. */
  readonly state: string | undefined;
  /** The objects that set routes which cannot be read. */
  readonly opaque: readonly string[];
  /** The objects that turn forwarding on for every interface. */
  readonly forwardedBy: readonly string[];
  /** A MachineConfig brings an NMState file that defines br-ex, in place of OpenShift's script. */
  readonly bringsBridge: boolean;
}

function defined<T extends object>(value: T): Partial<T> {
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== undefined)) as Partial<T>;
}

/** What is seen wins. Once the node itself has been read, an interface that only a file names does not exist. */
function mergedLinks(seen: HostFacts | undefined, declared: readonly Declared[], whole: boolean): Map<string, Link> {
  const links = new Map<string, Link>();
  const present = new Set(seen?.links?.map(({ name }) => name));
  for (const link of [...declared.flatMap(({ facts }) => facts.links ?? []), ...(seen?.links ?? [])]) {
    if (!whole || present.has(link.name))
      links.set(link.name, { ...links.get(link.name), ...defined(link), name: link.name });
  }
  return links;
}

function merged<T extends object>(
  seen: readonly T[] | undefined,
  declared: readonly Declared[],
  itemsOf: (facts: HostFacts) => readonly T[] | undefined,
  keyOf: (item: T) => string,
): (T & Origin)[] {
  const items = new Map<string, T & Origin>();
  for (const item of seen ?? []) cached(items, keyOf(item), () => ({ ...item, seen: true, sources: [] }));
  for (const { source, facts } of declared) {
    for (const item of itemsOf(facts) ?? [])
      cached(items, keyOf(item), () => ({ ...item, seen: false, sources: [] })).sources.push(source);
  }
  return [...items.values()];
}

interface Sources {
  readonly reading?: NodeReading;
  readonly state?: Declared;
  readonly declared?: readonly Declared[];
  readonly bringsBridge?: boolean;
}

export function hostBefore(node: Node, { reading, state, declared = [], bringsBridge = false }: Sources): HostBefore {
  const seen = reading ?? state?.facts;
  return {
    node,
    address: nodeIp(node),
    links: mergedLinks(seen, declared, reading !== undefined),
    routes: merged(seen?.routes, declared, ({ routes }) => routes, routeText),
    rules: merged(seen?.rules, declared, ({ rules }) => rules, ruleText),
    hints: Object.assign(
      {},
      ...[...declared.map(({ facts }) => facts), seen].map((facts) => defined(facts?.hints ?? {})),
    ),
    routesSeen: reading !== undefined || (seen?.routes?.some(({ to }) => to === DEFAULT_ROUTE) ?? false),
    reading,
    state: reading ? undefined : state?.source,
    opaque: declared.filter(({ facts }) => facts.opaque).map(({ source }) => source),
    forwardedBy: declared.filter(({ facts }) => facts.forwardsAll).map(({ source }) => source),
    bringsBridge,
  };
}

function gather({ objects, readings = [] }: Snapshot): HostBefore[] {
  const read = indexBy(readings, ({ node }) => node);
  const states = indexBy(objects.NodeNetworkState, ({ metadata }) => metadata.name);
  const policies = objects.NodeNetworkConfigurationPolicy.map((policy) => ({
    source: refOf(policy),
    facts: factsOfNmstate(policy.spec?.desiredState),
    selector: { matchLabels: policy.spec?.nodeSelector },
  }));
  const machineConfigs = machineConfigsOf(objects);
  const addresses = new Set(objects.Node.map(nodeIp));
  const isANodes = ({ links }: HostFacts): boolean | undefined =>
    links?.some((link) => link.addresses?.some((own) => addresses.has(own.split("/")[0])));
  return objects.Node.filter(({ metadata }) => metadata.labels?.["kubernetes.io/os"] !== "windows").map((node) => {
    const { name, labels } = node.metadata;
    const { declared, bringsBridge } = machineConfigs(node);
    const state = states.get(name);
    // One MachineConfig may hold a profile for each node of its pool, tied to that node's MAC address.
    const isOwn = ({ facts }: Declared): boolean | undefined =>
      !isANodes(facts) || facts.links?.some((link) => holds(link, nodeIp(node)));
    return hostBefore(node, {
      bringsBridge,
      reading: read.get(name),
      state: state && { source: refOf(state), facts: factsOfNmstate(state.status?.currentState) },
      declared: [...declared, ...policies.filter(({ selector }) => matches(selector, labels))].filter(isOwn),
    });
  });
}

/** Every strategy's checks ask for them. */
const GATHERED = new WeakMap<Snapshot, HostBefore[]>();

export function hostsBefore(snapshot: Snapshot): readonly HostBefore[] {
  return cached(GATHERED, snapshot, () => gather(snapshot));
}
