// npm run bench -- snapshot [SCALE]
// `migrate snapshot` against `kubectl get -o json` of the same kinds, on a real API server.
import { spawnSync } from "node:child_process";
import { closeSync, openSync, statSync } from "node:fs";
import { join } from "node:path";
import { KINDS } from "../../src/model/kinds.ts";
import { startApiServer } from "../support/apiserver.ts";
import { MIGRATE, outputOf } from "../support/cli.ts";
import { lacks, program } from "../support/tiers.ts";
import { waitFor } from "../support/wait.ts";
import { largeCluster } from "./cluster/generate.ts";
import { openCrds, resourceName, store } from "./cluster/serve.ts";

const ROUNDS = 2;

if (!lacks({ tier: "api", programs: ["kubectl"] })) {
  const objects = [...largeCluster({ scale: Number(process.argv[2] ?? 0.1) })];
  const api = await startApiServer();
  try {
    await api.installCrds(openCrds(objects));
    await store(api.etcd, objects);
    await waitFor(
      "the last pod",
      () =>
        api.pathOf(objects.findLast(({ kind }) => kind === "Pod")).then((path) => api.get(`${path}?resourceVersion=0`)),
      { seconds: 300 },
    );
    const kubectl = [program("kubectl"), "--kubeconfig", api.kubeconfig, "--cache-dir", join(api.folder, "cache")];
    const served = (await outputOf([...kubectl, "api-resources", "-o", "name"])).split("\n");
    const resources = Object.values(KINDS)
      .map(resourceName)
      .filter((name) => served.includes(name));
    const [exported, saved] = [join(api.folder, "export.json"), join(api.folder, "snapshot.json")];
    const seconds = ([command, ...args]: string[], output: string): number => {
      const [file, started] = [openSync(output, "w"), performance.now()];
      const { status, stderr } = spawnSync(command, args, { stdio: ["ignore", file, "pipe"] });
      closeSync(file);
      if (status !== 0) throw new Error(`${command} exited ${status}: ${stderr}`);
      return (performance.now() - started) / 1000;
    };
    const rounds = Array.from({ length: ROUNDS }, () => [
      seconds([...kubectl, "get", resources.join(","), "-A", "-o", "json"], exported),
      seconds([process.execPath, MIGRATE, "snapshot", "--kubeconfig", api.kubeconfig, "--out", saved], "/dev/null"),
    ]);
    const [theirs, ours] = [0, 1].map((column) => Math.min(...rounds.map((round) => round[column])));
    const size = (path: string) => `${(statSync(path).size / 1e6).toFixed(0)} MB`;
    console.log(`${objects.length} objects, best of ${ROUNDS}`);
    console.log(`kubectl get -o json: ${theirs.toFixed(1)} s, ${size(exported)}`);
    console.log(`migrate snapshot:    ${ours.toFixed(1)} s, ${size(saved)}`);
    console.log(`snapshot / kubectl: ${(ours / theirs).toFixed(2)}x (target: at most 1x)`);
  } finally {
    await api.stop();
  }
}
