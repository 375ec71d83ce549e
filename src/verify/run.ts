import type { Cluster } from "../kube/cluster.ts";
import { unless } from "../kube/errors.ts";
import { pause } from "../kube/transport.ts";
import { vipsIn } from "../mapping/ipfailover/parse.ts";
import { type Change, withEdits } from "../model/changes.ts";
import { groupBy, sortedUnique } from "../model/collections.ts";
import { type Check, EVIDENCE_FORMAT, type Evidence, type Layer, type Moment } from "../model/evidence.ts";
import { factsOf } from "../model/facts.ts";
import type { Io } from "../model/io.ts";
import { KINDS, namespaced } from "../model/kinds.ts";
import { SDN_NAMESPACE } from "../model/names.ts";
import { isTrue } from "../model/objects/meta.ts";
import type { Plan } from "../model/plan.ts";
import type { VerifySettings } from "../model/settings/verify.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { count, listSome } from "../model/text.ts";
import type { Transport } from "../ovsdb/client.ts";
import { runsPlugin } from "./annotations.ts";
import { Ledger } from "./ledger.ts";
import { checkObjects, PLUGIN_DAEMONS } from "./objects/check.ts";
import { checkPromises, readTargets } from "./objects/promises.ts";
import type { Route } from "./probes/choose.ts";
import { probeTraffic, type Traffic } from "./probes/connectivity.ts";
import { type Fleet, withFleet } from "./probes/fleet.ts";
import { type Plugin, readState, withEgressAssigned } from "./state.ts";
import { checkClusterDatabases, checkNamedDatabases, OVN_NAMESPACES } from "./topology/databases.ts";

const ROUTES = namespaced<Route>("route.openshift.io/v1", "Route", "routes");
const ROUND_PAUSE_MS = 1000;

export interface Verification {
  readonly cluster: Cluster;
  readonly io: Io;
  readonly moment: Exclude<Moment, "underlay">;
  readonly layers: readonly Layer[];
  readonly settings: VerifySettings;
  readonly plan?: Plan;
  readonly changes?: readonly Change[];
  /** After `finalize`. */
  readonly final?: boolean;
  readonly baseline?: Evidence;
  readonly skippedNodes?: ReadonlySet<string>;
  /** In place of the databases that the cluster's pods hold. */
  readonly databases?: readonly (() => Transport)[];
  /** Until this time (ms), faults are taken for a cluster that is still settling. */
  readonly settleUntil?: number;
}

/** What one layer found in one look at the cluster. */
export interface Findings extends Partial<Traffic> {
  readonly checks: readonly Check[];
  readonly notChecked: Iterable<string>;
}

/** Counts and addresses in a message may differ between two sightings of one fault. */
function gist({ layer, subject, message }: Check): string {
  return `${layer} ${subject} ${message.replace(/\d+/g, "")}`;
}

/** The same fault; or, where its message begins with how many pods are ready, at least as many. */
function noWorse(now: Check, before: Check): boolean {
  return now.message === before.message || Number.parseInt(now.message, 10) >= Number.parseInt(before.message, 10);
}

function faultsOf({ checks }: Pick<Findings, "checks">): Check[] {
  return checks.filter(({ ok }) => !ok);
}

export function evidenceOf(
  moment: Moment,
  layers: readonly Layer[],
  found: readonly Findings[],
  plan?: Plan,
): Evidence {
  const checks = found.flatMap((findings) => findings.checks);
  return {
    formatVersion: EVIDENCE_FORMAT,
    ok: checks.every(({ ok }) => ok),
    moment,
    planId: plan?.id,
    takenAt: new Date().toISOString(),
    layers,
    checks,
    brokenBefore: found.flatMap(({ brokenBefore = [] }) => brokenBefore),
    notChecked: found.flatMap(({ notChecked }) => [...notChecked]),
    coverage: found.find(({ coverage }) => coverage)?.coverage,
    probes: found.flatMap(({ probes = [] }) => probes),
  };
}

/** Those that ipfailover is given now, and those that the plan knew, which may come from a ConfigMap or have lost their workload. */
function vipsOf({ objects }: Snapshot, plan: Plan | undefined): string[] {
  const planned = (plan?.addresses ?? []).filter(({ kind }) => kind === "vip").map(({ address }) => address);
  return sortedUnique([...vipsIn(objects), ...planned]);
}

class Verifier {
  readonly #of: Verification;
  readonly #plugin: Plugin;
  readonly #plan: Plan | undefined;

  constructor(verification: Verification) {
    this.#of = verification;
    this.#plugin = verification.moment === "after" ? "ovn" : "sdn";
    this.#plan = verification.final ? undefined : verification.plan;
  }

  state(): Promise<Snapshot> {
    return readState(this.#of.cluster, this.#plugin, this.#plan);
  }

  /** In the baseline every fault is one that was there before. */
  #findings(ledger: Ledger, traffic?: Traffic): Findings {
    const { baseline, moment } = this.#of;
    const known = groupBy(baseline?.brokenBefore ?? [], gist);
    const old = (check: Check): boolean =>
      !check.ok && (moment === "baseline" || (known.get(gist(check)) ?? []).some((before) => noWorse(check, before)));
    const { checks, notChecked } = ledger;
    return {
      ...traffic,
      checks: checks.filter((check) => !old(check)),
      notChecked,
      brokenBefore: [...(traffic?.brokenBefore ?? []), ...checks.filter(old)],
    };
  }

  /** Looks again while there are faults and time. */
  async settled(layer: Layer, look: () => Promise<Findings>): Promise<Findings> {
    const { io, cluster, settleUntil = 0 } = this.#of;
    for (;;) {
      io.progress(`Verifying ${layer}`);
      const began = Date.now();
      const findings = await look();
      const faults = faultsOf(findings);
      if (faults.length === 0 || Date.now() >= settleUntil) return findings;
      io.progress(
        `Waiting for ${count(faults.length, "fault")} to clear: ${listSome(
          faults.map(({ subject }) => subject),
          3,
        )}`,
      );
      await pause(
        Math.min(10 * ROUND_PAUSE_MS, Math.max(ROUND_PAUSE_MS, (Date.now() - began) / 2)),
        cluster.manner.signal,
      );
    }
  }

  /** The plan's changes that no longer hold. Those of a namespace that is gone went with it. */
  async #broken({ objects }: Snapshot, ledger: Ledger): Promise<Change[]> {
    const { cluster, changes = [], final = false } = this.#of;
    const namespaces = new Set(
      objects.Namespace.filter(({ metadata }) => !metadata.deletionTimestamp).map(({ metadata }) => metadata.name),
    );
    const due = changes.filter(({ object: { metadata } }) => !metadata.namespace || namespaces.has(metadata.namespace));
    return this.#plugin === "ovn" && due.length > 0
      ? checkPromises(due, await readTargets(cluster, due), final, ledger)
      : [];
  }

  async objects(): Promise<Findings> {
    const { cluster, skippedNodes } = this.#of;
    const ledger = new Ledger("objects");
    const snapshot = await this.state();
    const labelSelector = `app=${PLUGIN_DAEMONS[this.#plugin]}`;
    const homes = this.#plugin === "ovn" ? OVN_NAMESPACES : [SDN_NAMESPACE];
    const pluginPods = (
      await Promise.all(homes.map((namespace) => cluster.list(KINDS.Pod, { namespace, labelSelector })))
    ).flat();
    checkObjects(snapshot, { plan: this.#plan, skippedNodes, pluginPods }, ledger);
    await this.#broken(snapshot, ledger);
    return this.#findings(ledger);
  }

  async #compare(): Promise<Ledger> {
    const { cluster, databases, settings, skippedNodes } = this.#of;
    const ledger = new Ledger("topology");
    const snapshot = await this.state();
    if (databases) await checkNamedDatabases(snapshot, databases, true, ledger, skippedNodes);
    else await checkClusterDatabases(cluster, snapshot, settings.databases, ledger, skippedNodes);
    return ledger;
  }

  /** The objects and the database are read at different instants, so only a difference that is seen twice is one. */
  async topology(): Promise<Findings> {
    const first = await this.#compare();
    const suspects = new Set(faultsOf(first).map(gist));
    if (suspects.size === 0) return first;
    await pause(ROUND_PAUSE_MS, this.#of.cluster.manner.signal);
    const { checks, notChecked } = await this.#compare();
    return { checks: checks.filter((check) => check.ok || suspects.has(gist(check))), notChecked };
  }

  async #traffic(fleet: Fleet, down: readonly string[]): Promise<Findings> {
    const { cluster, settings, baseline, plan } = this.#of;
    const ledger = new Ledger("connectivity");
    for (const node of down) ledger.fault(`Node/${node}`, "It could not be probed: it is not ready.");
    await fleet.refresh();
    const snapshot = await this.state();
    const promised = withEgressAssigned(withEdits(snapshot, await this.#broken(snapshot, new Ledger("objects"))));
    const routes = await unless([403, 503], cluster.list(ROUTES));
    if (!routes) ledger.notChecked.add("Routes: they could not be listed.");
    const { opened = [], closed = [], sourceChanged = [] } = plan?.flows ?? {};
    const trial = {
      promised,
      settings,
      mtu: factsOf(snapshot).mtu,
      routes: routes ?? [],
      vips: vipsOf(snapshot, this.#plan),
      changing: [...opened, ...closed, ...sourceChanged],
      baseline: baseline?.probes ?? [],
    };
    return this.#findings(ledger, await probeTraffic(fleet, trial, ledger));
  }

  async connectivity(): Promise<Findings> {
    const { cluster, skippedNodes } = this.#of;
    const all = (await cluster.list(KINDS.Node)).filter(
      (node) => runsPlugin(node) && !skippedNodes?.has(node.metadata.name),
    );
    const [nodes, down] = [true, false].map((ready) =>
      all.filter((node) => isTrue(node, "Ready") === ready).map(({ metadata }) => metadata.name),
    ) as [string[], string[]];
    return withFleet({ ...this.#of, nodes }, (fleet) => this.settled("connectivity", () => this.#traffic(fleet, down)));
  }
}

/** Each layer in turn, the cheapest first, so that the probes start on a cluster that has settled. */
export async function verifyCluster(verification: Verification): Promise<Evidence> {
  const { layers, moment, plan, io, skippedNodes = new Set() } = verification;
  const verifier = new Verifier(verification);
  const found: Findings[] = [];
  if (layers.includes("objects")) found.push(await verifier.settled("objects", () => verifier.objects()));
  if (layers.includes("topology")) found.push(await verifier.settled("topology", () => verifier.topology()));
  if (layers.includes("connectivity")) found.push(await verifier.connectivity());
  if (skippedNodes.size > 0)
    found.push({ checks: [], notChecked: [`The nodes that were skipped: ${listSome([...skippedNodes])}.`] });
  io.progress(undefined);
  return evidenceOf(moment, layers, found, plan);
}
