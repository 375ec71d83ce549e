import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CACHE } from "../../../scripts/setup/places.js";
import { waitFor } from "../../support/wait.ts";
import { CNI_CONFIG } from "../stand-ins/sdn/names.ts";
import { installSdn, installWorkloads } from "./cluster.ts";
import { issueCredentials, startControllers, startEtcd } from "./control-plane.ts";
import { Hosts } from "./hosts.ts";
import { buildImages, buildUsr, imageNameIn } from "./images.ts";
import { Lab } from "./lab.ts";
import {
  ADDRESS,
  EGRESS_IP,
  IMAGE,
  type LabOptions,
  NODES,
  OUTSIDE,
  OUTSIDE_DENIED,
  OUTSIDE_PORT,
  optionsFromEnvironment,
  VIP,
} from "./layout.ts";
import { bootNode, startKubelet } from "./nodes.ts";

/** The lab of `npm run lab`. Those of tests lie beside it, each named after its process. */
export const STANDING_LAB = join(CACHE, "lab");

export function findLab(folder: string): Hosts | undefined {
  return existsSync(join(folder, "state.json")) ? new Hosts(folder) : undefined;
}

/** Removes what killed test runs have left. */
export async function sweep(): Promise<void> {
  mkdirSync(CACHE, { recursive: true });
  for (const name of readdirSync(CACHE)) {
    const owner = /^lab-(\d+)$/.exec(name)?.[1];
    if (owner && !existsSync(`/proc/${owner}`)) await findLab(join(CACHE, name))?.destroy();
  }
}

async function startNetwork(hosts: Hosts): Promise<void> {
  await Promise.all(["switch", "ext", "cp"].map((host) => hosts.boot(host)));
  await hosts.run("switch", "ip link add lan up type bridge; sysctl -qew net.bridge.bridge-nf-call-iptables=0");
  await Promise.all(["ext", "cp"].map((host) => hosts.plug(host)));
  await hosts.run("ext", `ip address add ${OUTSIDE}/24 dev lo; ip address add ${OUTSIDE_DENIED}/24 dev lo`);
  hosts.daemon("ext", "serve", ["sh", hosts.path("images/busybox/bin/serve"), `${OUTSIDE_PORT}`]);
  // The tests run outside the lab's network, and reach the API server through this socket.
  const relay = [`UNIX-LISTEN:${hosts.path("api.sock")},fork,backlog=128`, `TCP:${ADDRESS.cp}:6443,nodelay`];
  hosts.daemon("cp", "relay", ["socat", ...relay]);
}

async function prepareNode(hosts: Hosts, node: string, archives: string[]): Promise<void> {
  await bootNode(hosts, node);
  for (const archive of archives) await hosts.run(node, ["ctr", "--namespace=k8s.io", "images", "import", archive]);
  // The kubelet looks for a network only every five seconds. With this one there, it is Ready at its first look.
  writeFileSync(`/proc/${hosts.pidOf(node)}/root${CNI_CONFIG.path}`, CNI_CONFIG.text);
}

async function writeConfig({ config, hosts: { options } }: Lab): Promise<void> {
  const direct = {
    image: options.ovnkubeArchive ? await imageNameIn(options.ovnkubeArchive) : IMAGE.ovnkube,
  };
  writeFileSync(config, JSON.stringify({ direct, verify: { timeoutSeconds: 1, settleSeconds: 90 } }, null, 2));
}

async function tenantsAnswer(lab: Lab): Promise<void> {
  await waitFor("the VIP", () => lab.sourceSeen("ext", `${VIP}:80`, 1));
  if (lab.hosts.options.mode === "subnet") return;
  const source = () => lab.sourceSeen("billing/api", `${OUTSIDE}:${OUTSIDE_PORT}`, 1);
  await waitFor("the egress IP", async () => (await source()) === EGRESS_IP);
}

/** Builds a lab in a folder. If that fails, nothing is left. */
export async function buildLab(folder: string, options: LabOptions, say = (_: string) => {}): Promise<Lab> {
  if (options.uplink === "bridge" && options.openvswitch === "pod") {
    throw new Error("A node whose address is on a bridge has to run Open vSwitch itself.");
  }
  await sweep();
  await findLab(folder)?.destroy();
  const hosts = await Hosts.create(folder, options, folder !== STANDING_LAB);
  let lab: Lab;
  try {
    const [images] = await Promise.all([
      buildImages(hosts.path("images")),
      buildUsr(hosts.path("usr")),
      issueCredentials(hosts),
    ]);
    lab = new Lab(hosts);
    await writeConfig(lab);
    await startNetwork(hosts);
    startEtcd(hosts);
    const archives = [images, options.ovnkubeArchive].filter(Boolean);
    await Promise.all([lab.startApiServer(), ...NODES.map((node) => prepareNode(hosts, node, archives))]);
    say("The API server is ready.");
    startControllers(hosts);
    for (const node of NODES) startKubelet(hosts, node);
    await installSdn(lab.api, options);
    say("The nodes run the SDN.");
    await installWorkloads(lab.api, options);
    if (options.tenants !== false) await tenantsAnswer(lab);
    return lab;
  } catch (error) {
    const details = (await lab?.diagnose().catch(() => "")) ?? "";
    await hosts.destroy();
    throw new Error(`The lab did not come up: ${error.message}\n${details}`, { cause: error });
  }
}

/** A lab for one test file. It ends with this process at the latest. */
export function startLab(options: LabOptions = {}): Promise<Lab> {
  return buildLab(join(CACHE, `lab-${process.pid}`), { ...optionsFromEnvironment(), ...options });
}
