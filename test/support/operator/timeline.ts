// Reads the timelines of the real operator, and reduces them and a live cluster to the same tracks of states.
import { readFileSync } from "node:fs";
import { canonicalJson } from "../../../src/model/json.ts";
import { groupOf, pathOf } from "../../../src/model/objects/meta.ts";
import { applyPatch } from "../../../src/model/patch.ts";
import { shared } from "../tiers.ts";
import { K, LIVE, MCO, OVN, unitsOf } from "./objects.ts";

/** The parts of every recording, by name. */
export function readTimelines(files: string[]): Map<string, object[]> {
  const parts = new Map();
  for (const file of files) {
    let part = [];
    for (const text of readFileSync(shared("operator-recordings", file), "utf8").trim().split("\n")) {
      const line = JSON.parse(text);
      if (line.verb === "begin") part = parts.set(line.what, []).get(line.what);
      part.push(line);
    }
  }
  return parts;
}

const UNGROUPED = [K.Crd, K.DaemonSet, K.Deployment];
const prefixOf = (kind) => [kind.plural, !UNGROUPED.includes(kind) && groupOf(kind)].filter(Boolean).join(".");
const KIND_BY_PREFIX = new Map(Object.values(K).map((kind) => [prefixOf(kind), kind]));

export const keyFor = (kind, object): string => `${prefixOf(kind)}/${pathOf(object)}`;

export function parseKey(key: string) {
  const [prefix, ...path] = key.split("/");
  return { kind: KIND_BY_PREFIX.get(prefix), path: path.join("/") };
}

/** As the recordings have it: conditions by type. */
export function reduced(object) {
  const conditions = Object.fromEntries((object.status?.conditions ?? []).map((found) => [found.type, found]));
  return { ...object, status: { ...object.status, conditions } };
}

const pick = (source, ...keys) => source && Object.fromEntries(keys.map((key) => [key, source[key] || undefined]));

/** Each follows one aspect of the objects whose key matches. `content` says what a MachineConfig sets up. */
const ASPECTS = {
  config: [
    /^networks.config/,
    ({ metadata, spec, status }) => ({
      live: metadata?.annotations?.[LIVE],
      spec: pick(spec, "networkType", "serviceNetwork"),
      status: pick(status, "networkType", "clusterNetworkMTU", "migration"),
      // Without the reasons, which depend on where a pool was when a pass happened to end.
      conditions: Object.entries(status.conditions ?? {})
        .filter(([type]) => type.includes("Migration"))
        .map(([type, condition]) => `${type}=${condition.status}`)
        .sort(),
    }),
  ],
  operator: [
    /^networks.operator/,
    ({ spec: { defaultNetwork, migration, kubeProxyConfig, serviceNetwork } }) => ({
      type: defaultNetwork.type,
      sdn: pick(defaultNetwork.openshiftSDNConfig, "mode", "mtu", "vxlanPort", "enableUnidling"),
      ovn: pick(defaultNetwork.ovnKubernetesConfig, "mtu", "genevePort", "v4InternalSubnet"),
      migration: pick(migration, "networkType", "mode", "mtu", "features"),
      kubeProxyConfig,
      serviceNetwork,
    }),
  ],
  degraded: [
    /^clusteroperators.*\/network$/,
    ({ status }) => pick(status.conditions.Degraded, "status", "reason", "message"),
  ],
  upgradeable: [
    /^clusteroperators.*\/network$/,
    ({ status }) => pick(status.conditions.Upgradeable, "status", "reason"),
  ],
  exists: [
    /^(customres\w+\/\w+\.(network.openshift.io|k8s.ovn.org)|namespaces\/openshift-(sdn|ovn-kubernetes)|(daemonsets|deployments)\/openshift-(sdn|ovn-kubernetes)\/.*)$/,
    () => true,
  ],
  multus: [/multus-daemon-config$/, (found) => JSON.stringify(found).match(/\d\d-[\w-]+\.conf/)[0]],
  aim: [/^machineconfigpools/, ({ spec }, content) => content(spec.configuration.name)],
  reached: [/^machineconfigpools/, ({ status }, content) => content(status.configuration.name)],
  told: [/^nodes/, ({ metadata }, content) => content(metadata.annotations[`${MCO}desiredConfig`])],
};

export const FOLLOWED = [
  ...[K.MachineConfig, K.ConfigNetwork, K.OperatorNetwork, K.ClusterOperator, K.MachineConfigPool],
  ...[K.Crd, K.Namespace, K.DaemonSet, K.Deployment, K.ConfigMap, K.Node],
];

/** The states that each aspect of each object has gone through. */
export class Tracks {
  objects = new Map();
  states = new Map<string, string[]>();
  /** The changes of the two Network objects, in one sequence. */
  networks: { at: number; state: string }[] = [];

  /** Gives whether a track moved. */
  see(key: string, object, at: number): boolean {
    if (object) this.objects.set(key, object);
    else
      for (const known of this.objects.keys())
        if (known === key || key === `${prefixOf(K.Crd)}/${known.split("/")[0]}`) this.objects.delete(known);
    const content = (name) => {
      const units = unitsOf(this.objects.get(`${prefixOf(K.MachineConfig)}/${name}`));
      return `${units.includes(OVN) ? "OVN" : "SDN"}${units.includes("mtu-migration") ? "+MTU" : ""}`;
    };
    let moved = false;
    for (const [aspect, [pattern, project]] of Object.entries(ASPECTS)) {
      if (!pattern.test(key)) continue;
      const state = canonicalJson(object ? project(object, content) : false);
      const track = this.states.get(`${key} ${aspect}`) ?? [];
      if (track.at(-1) === state) continue;
      this.states.set(`${key} ${aspect}`, [...track, state]);
      if (key.startsWith("networks.")) this.networks.push({ at, state });
      moved = true;
    }
    return moved;
  }

  play({ verb, object, value, patch }, at: number): boolean {
    if (verb === "changed") return this.see(object, applyPatch(this.objects.get(object), patch), at);
    return ["added", "removed"].includes(verb) && this.see(object, value, at);
  }
}

/** The kinds that come and go with their CRDs, and so are compared at rest. */
export const CONTENT = new Map([
  [K.ClusterNetwork, ({ mtu, pluginName }) => ({ mtu, pluginName })],
  [K.HostSubnet, ({ egressCIDRs }) => egressCIDRs],
  [K.NetNamespace, ({ egressIPs }) => egressIPs],
  [K.EgressNetworkPolicy, ({ spec }) => spec?.egress ?? []],
  [K.EgressFirewall, ({ spec }) => spec?.egress ?? []],
  [K.EgressIP, ({ spec }) => spec],
]);

export function contentOf(objects: Iterable<[string, object]>) {
  const entries = [...objects].map(([key, object]) => [key, CONTENT.get(parseKey(key).kind)?.(object)]);
  return Object.fromEntries(entries.filter(([, content]) => content));
}
