import { readFileSync } from "node:fs";
import { isTrue } from "../../../src/model/objects/meta.ts";
import { startApiServer } from "../apiserver.ts";
import { issue } from "../pki.ts";
import { connect } from "./api.ts";
import { dump, load } from "./checkpoint.ts";
import { serveExec, simulatedNodes } from "./kubelets.ts";
import { eventually } from "./loops.ts";
import { K, rolledOut } from "./objects.ts";
import { simulatedPlugins } from "./plugins.ts";
import { simulatedWorkloads } from "./render.ts";
import { addFeatures, addNamespaces, addNode, installPlatform } from "./seed.ts";
import { NO_LAG, noFaults, startOperators } from "./world.ts";

export { eventually } from "./loops.ts";
export { K } from "./objects.ts";

const FLAGS = [
  "--kubelet-preferred-address-types=Hostname",
  "--feature-gates=TranslateStreamCloseWebsocketRequests=false",
];

const SEED = {
  version: "4.16.99",
  mode: "NetworkPolicy",
  /** Nodes by pool. At least two workers. */
  pools: { master: 3, worker: 3 } as Record<string, number>,
  lag: {} as Partial<typeof NO_LAG>,
};

function machines(world) {
  simulatedPlugins(world);
  return simulatedNodes(world);
}

/** A real API server that holds the seed cluster, with stand-ins for the two operators and the kubelets. */
export async function startOperatorCluster(options: Partial<typeof SEED> & { users?: string[] } = {}) {
  const server = await startApiServer({ flags: FLAGS, users: options.users });
  const api = await connect(server.kubeconfig);
  const pair = await issue(server.folder, "kubelet", { ca: server.ca });
  const kubelet = await serveExec({ cert: readFileSync(pair.cert), key: readFileSync(pair.key) }, (pod, command) => {
    const { loops, seen, reboot } = cluster.world;
    const minutes = /^chroot \/rootfs shutdown -r \+(\d+)$/.exec(command)?.[1];
    const node = pod.replace("machine-config-daemon-", "");
    if (!minutes || !isTrue(seen.Node.get(node), "Ready")) return false;
    void loops.spawn(() => loops.wait(minutes * cluster.settings.lag.minute).then(() => reboot(node)));
    return true;
  });
  let seed: Map<string, string>;

  async function run(changes = {}) {
    const given = { ...SEED, ...options, ...changes };
    const lag = { ...NO_LAG, ...given.lag };
    cluster.settings = { hostMtu: 1500, workloadsOf: simulatedWorkloads, ...given, lag };
    cluster.faults = noFaults();
    cluster.world = await startOperators(server.kubeconfig, cluster.settings, cluster.faults, machines);
  }

  async function install(changes) {
    const given = { ...SEED, ...options, ...changes };
    await installPlatform(api, given);
    await addNamespaces(api);
    for (const [pool, size] of Object.entries(given.pools)) {
      for (let index = 0; index < size; index++) await cluster.addNode(pool, index);
    }
    await run({ ...changes, lag: {} });
    await cluster.settled();
    await eventually(
      "the NetNamespaces",
      async () => (await api.list(K.NetNamespace)).length === cluster.world.seen.Namespace.size,
    );
    await addFeatures(
      api,
      Array.from({ length: given.pools.worker }, (_, index) => `worker-${index}`),
    );
    Object.assign(options, changes);
    seed = await cluster.checkpoint();
    await cluster.reset();
  }

  async function rewind(state) {
    await cluster.world?.stop();
    await load(server.etcd, state);
    // The server learns of restored and removed definitions a moment later, and finishes one that was being deleted.
    for (const kind of [
      K.ConfigNetwork,
      K.MachineConfigPool,
      K.HostSubnet,
      K.NetNamespace,
      K.EgressIP,
      K.EgressFirewall,
    ]) {
      const plural = `${kind.plural}.${kind.apiVersion.split("/")[0]}`;
      const url = `/apis/${kind.apiVersion}/${kind.plural}`;
      await eventually(plural, async () => {
        const wanted = (await api.get(K.Crd, plural)) ? 200 : 404;
        return (await server.request("GET", url)).status === wanted;
      });
    }
  }

  const cluster = {
    server,
    kubeconfig: server.kubeconfig,
    /** `get(K.Node, "name")`, `list`, `create`, `patch`, `remove`. */
    api,
    /** `world.reboots` and `world.passes` count from the last reset. */
    world: undefined,
    settings: undefined,
    /** After changing `failingNodes`, call `world.emit("fault")`. */
    faults: noFaults(),
    addNode: (pool: string, index: number) => addNode(api, pool, index, kubelet.address().port),
    /** Waits until the stand-ins have nothing left to do. */
    async settled() {
      const { world } = cluster;
      const idle = () =>
        !world.passing &&
        world.seen.ConfigNetwork.get("cluster").status?.networkType &&
        !isTrue(world.seen.ClusterOperator.get("network"), "Progressing") &&
        [...world.seen.DaemonSet.values()].every(rolledOut) &&
        [...world.seen.MachineConfigPool.values()].every((pool) => pool.status && !isTrue(pool, "Updating"));
      await eventually("the stand-ins to settle", () => idle() && world.loops.idle());
    },
    /** The whole cluster, for `reset`. */
    async checkpoint() {
      await cluster.settled();
      return dump(server.etcd);
    },
    /** Back to the seed cluster or to a checkpoint, uids included, with no faults. */
    async reset({ to = seed, ...changes }: { to?: Map<string, string>; lag?: Partial<typeof NO_LAG> } = {}) {
      await rewind(to);
      await run(changes);
    },
    /** Another seed on the same API server. */
    async reseed(changes: Partial<typeof SEED>) {
      await rewind(empty);
      await install(changes);
    },
    async stop() {
      try {
        await cluster.world?.stop();
      } finally {
        api.close();
        kubelet.close();
        await server.stop();
      }
    },
  };
  const empty = await dump(server.etcd);
  await install({}).catch((error) => cluster.stop().then(() => Promise.reject(error)));
  return cluster;
}
