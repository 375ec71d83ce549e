// The outage of a direct cutover in the lab, against the floor: the gap that recreating the same pods causes by itself.
// A pod on one node calls a Service whose only pod is on another, ten times a second. Both are among those recreated.
// Usage: npm run bench -- outage [ROUNDS]. LAB_OVNKUBE_ARCHIVE swaps in a real ovnkube.
import { workloadsReady } from "../lab/support/cluster.ts";
import { IMAGE } from "../lab/support/layout.ts";
import { startLab } from "../lab/support/start.ts";
import { lacks } from "../support/tiers.ts";
import { waitFor } from "../support/wait.ts";

const ROUNDS = Number(process.argv[2] ?? 3);
const TARGET = 3;
const SERVICE = "172.30.0.90";
const LOG = "/var/log/pulse/answers";
const CALL = `trap exit TERM; while :; do
  (nc -w 1 ${SERVICE} 80 -e true && cut -d' ' -f1 /proc/uptime >>${LOG}) 2>/dev/null &
  usleep 100000
done`;

async function installPulse(lab): Promise<void> {
  const metadata = { name: "pulse", namespace: "guest" };
  const labels = { app: "pulse" };
  const ports = [{ port: 80, targetPort: 8080 }];
  const volumeMounts = [{ name: "log", mountPath: "/var/log/pulse" }];
  const spec = {
    nodeSelector: { "kubernetes.io/hostname": "n3" },
    containers: [{ name: "pulse", image: IMAGE.busybox, command: ["sh", "-c", CALL], volumeMounts }],
    volumes: [{ name: "log", hostPath: { path: "/var/log/pulse", type: "DirectoryOrCreate" } }],
  };
  await lab.api.load([
    { apiVersion: "v1", kind: "Service", metadata, spec: { clusterIP: SERVICE, selector: { app: "client" }, ports } },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata,
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    },
  ]);
}

/** The longest silence, in seconds, from a steady state through `action` to the next steady state. */
async function gapDuring(lab, action: () => Promise<unknown>): Promise<number> {
  const answers = async () => (await lab.on("n3", ["cat", LOG])).trim().split("\n").map(Number);
  const steady = async () => {
    await workloadsReady(lab.api);
    const { length } = await waitFor("a first answer", answers);
    await waitFor("steady answers", async () => (await answers()).length > length + 20);
  };
  await steady();
  const start = (await answers()).length - 1;
  await action();
  await steady();
  const times = (await answers()).slice(start).sort((a, b) => a - b);
  return Math.max(...times.slice(1).map((time, index) => time - times[index]));
}

async function recreatePods(lab): Promise<void> {
  const pods = async () => (await lab.api.list("/api/v1/pods")).filter(({ spec }) => !spec.hostNetwork);
  const old = await pods();
  await Promise.all(old.map((pod) => lab.api.remove({ ...pod, apiVersion: "v1", kind: "Pod" })));
  const uids = new Set(old.map(({ metadata }) => metadata.uid));
  await waitFor("the old pods to go", async () => !(await pods()).some(({ metadata }) => uids.has(metadata.uid)));
}

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

if (lacks({ tier: "lab" })) process.exit(0);
const lab = await startLab();
try {
  const cwd = lab.scratch();
  const migrate = async (...args: string[]) => {
    const { status, stderr } = await lab.migrate([...args, "--yes"], { cwd });
    if (status !== 0) throw new Error(`migrate ${args[0]} failed:\n${stderr}`);
  };
  await installPulse(lab);
  const gaps = { floor: [], outage: [], ovnFloor: [], rollback: [] };
  for (let round = 1; round <= ROUNDS; round++) {
    gaps.floor.push(await gapDuring(lab, () => recreatePods(lab)));
    if (round === 1) await migrate("plan", "--strategy", "direct", "--config", lab.config);
    gaps.outage.push(await gapDuring(lab, () => migrate("apply", "--no-verify")));
    gaps.ovnFloor.push(await gapDuring(lab, () => recreatePods(lab)));
    gaps.rollback.push(await gapDuring(lab, () => migrate("rollback", "--no-verify")));
  }
  const floor = median(gaps.floor);
  const row = (label: string, values: number[]) => {
    const all = values.map((value) => value.toFixed(1)).join(", ");
    console.log(
      `${label.padEnd(36)} ${median(values).toFixed(1)} s  ${(median(values) / floor).toFixed(1)} x  (${all})`,
    );
  };
  console.log(
    `Medians of ${ROUNDS}, with ${lab.hosts.options.ovnkubeArchive ? "a real ovnkube" : "the ovnkube stand-in"}:`,
  );
  row("floor: pods recreated under the SDN", gaps.floor);
  row("pods recreated under OVN", gaps.ovnFloor);
  row(`cutover (target: ${TARGET} x at most)`, gaps.outage);
  row("rollback", gaps.rollback);
} finally {
  await lab.down();
}
