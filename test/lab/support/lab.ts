import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { Agent } from "node:https";
import { join } from "node:path";
import { auditedWrites, type Write } from "../../support/audit.ts";
import { MIGRATE, outputOf, type Result, type Running, type RunOptions, startProgram } from "../../support/cli.ts";
import { Rest } from "../../support/rest.ts";
import { SEARCH_PATH } from "../../support/tiers.ts";
import { waitFor } from "../../support/wait.ts";
import { keyPair, startApiServer } from "./control-plane.ts";
import type { Hosts } from "./hosts.ts";
import { API_SERVER, IMAGE } from "./layout.ts";
import { bootNode, startKubelet } from "./nodes.ts";

/** A running lab, as tests use it. A pod is named "NAMESPACE/NAME-PREFIX", with "@NODE" to choose among several. */
export class Lab {
  readonly hosts: Hosts;
  /** The API server. Writes through this are not among `writes()`. */
  readonly api: Rest;
  readonly kubeconfig: string;
  /** The file that LAB_CONFIG names. */
  readonly config: string;

  constructor(hosts: Hosts) {
    this.hosts = hosts;
    this.kubeconfig = hosts.path("admin.kubeconfig");
    this.config = hosts.path("migrate.yaml");
    const client = keyPair(hosts, "system");
    const [ca, cert, key] = [keyPair(hosts, "ca").cert, client.cert, client.key].map((path) => readFileSync(path));
    this.api = new Rest(API_SERVER, new Agent({ keepAlive: true, socketPath: hosts.path("api.sock"), ca, cert, key }));
  }

  /** What `npm run lab -- exec` adds to the environment. */
  get environment(): Record<string, string | undefined> {
    const noProxy = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"].map((name) => [name, undefined]);
    return {
      ...Object.fromEntries(noProxy),
      PATH: SEARCH_PATH,
      KUBECONFIG: this.kubeconfig,
      KUBECACHEDIR: this.hosts.path("kubectl-cache"),
      LAB_CONFIG: this.config,
      LAB_IMAGE: IMAGE.busybox,
    };
  }

  /** The command line that runs a program of this machine, with its files, on the network of `ext`. */
  workstation(command: string[]): string[] {
    return [...this.hosts.enter("ext", ["--net"]), ...command];
  }

  /** Starts a program as `npm run lab -- exec` does. `child` is the program itself, so signals reach it. */
  start(command: string[], options: RunOptions = {}): Running {
    return startProgram(this.workstation(command), { ...options, env: { ...this.environment, ...options.env } });
  }

  startMigrate(args: string[], options: RunOptions = {}): Running {
    return this.start([process.execPath, MIGRATE, ...args], options);
  }

  migrate(args: string[], options: RunOptions = {}): Promise<Result> {
    return this.startMigrate(args, options).done;
  }

  /** Runs `migrate`. If it fails, throws with its output and with what ails the pods. */
  async succeed(args: string[], options: RunOptions = {}): Promise<Result> {
    const result = await this.migrate(args, options);
    if (result.status === 0) return result;
    const { status, stdout, stderr } = result;
    throw new Error(`migrate ${args.join(" ")} exited ${status}:\n${stdout}\n${stderr}\n${await this.diagnose()}`);
  }

  kubectl(...args: string[]): Promise<string> {
    return outputOf(this.workstation(["kubectl", ...args]), { env: this.environment });
  }

  /** A new empty folder, which goes with the lab. */
  scratch(): string {
    return mkdtempSync(this.hosts.path("scratch-"));
  }

  /** Writes a --config file: LAB_CONFIG, with these settings merged into its sections. */
  configWith(settings: object): string {
    const merged = JSON.parse(readFileSync(this.config, "utf8"));
    for (const [key, value] of Object.entries(settings))
      merged[key] = merged[key] ? { ...merged[key], ...value } : value;
    const path = join(this.scratch(), "migrate.yaml");
    writeFileSync(path, JSON.stringify(merged));
    return path;
  }

  /** Every write made with the administrator's kubeconfig. */
  writes(): Write[] {
    return auditedWrites(this.hosts.folder);
  }

  /** Runs a bash script, or a program with its arguments, on a host. Gives stdout, and throws if it fails. */
  on(host: string, command: string | string[]): Promise<string> {
    return this.hosts.run(host, command);
  }

  /** The running pod of that name. */
  async pod(name: string) {
    const [namespace, prefix, node] = name.split(/[/@]/);
    const pods = await this.api.list(`/api/v1/namespaces/${namespace}/pods`);
    const found = pods.find(
      ({ metadata, spec, status }) =>
        metadata.name.startsWith(prefix) &&
        (!node || spec.nodeName === node) &&
        !metadata.deletionTimestamp &&
        status.phase === "Running",
    );
    if (!found) throw new Error(`No pod ${name} is running.`);
    return found;
  }

  /** A command line that runs a host's program on the network of a pod: far cheaper than an exec. */
  async inPod(name: string, command: string[]): Promise<string[]> {
    const { spec, status } = await this.pod(name);
    const id = status.containerStatuses[0].containerID.replace("containerd://", "");
    const pidFile = `/run/containerd/io.containerd.runtime.v2.task/k8s.io/${id}/init.pid`;
    const enter = `exec nsenter --target="$(<${pidFile})" --net "$@"`;
    return this.hosts.command(spec.nodeName, ["bash", "-ec", enter, "bash", ...command]);
  }

  /** From a pod or a host, asks a `serve` at ADDRESS:PORT which address it sees. Undefined if nothing answers. */
  async sourceSeen(from: string, target: string, seconds = 3): Promise<string | undefined> {
    const curl = ["curl", "--silent", "--fail", "--max-time", `${seconds}`, `http://${target}/cgi-bin/peer`];
    const command = from.includes("/") ? await this.inPod(from, curl) : this.hosts.command(from, curl);
    const { status, stdout, stderr } = await startProgram(command).done;
    // curl's statuses for refused, timed out and reset. Any other is a fault of the test, not a denial.
    if (![0, 7, 28, 56].includes(status)) throw new Error(`The probe from ${from} failed with ${status}: ${stderr}`);
    return status === 0 ? stdout.trim() : undefined;
  }

  /** The tunnels, "vxlan" or "geneve", whose packets cross the LAN while `action` runs. */
  async tunnelsDuring(action: () => Promise<unknown>): Promise<string[]> {
    const ports = { vxlan: 4789, geneve: 6081 };
    const rules = Object.entries(ports).map(([name, port]) => `udp dport ${port} counter comment "${name}";`);
    const chain = `chain lan { type filter hook forward priority 0; ${rules.join(" ")} }`;
    await this.on("switch", ["nft", `table bridge tunnels { ${chain}; }`]);
    try {
      await action();
      const counters = await this.on("switch", "nft list table bridge tunnels");
      return [...counters.matchAll(/packets [1-9].* comment "(\w+)"/g)].map(([, name]) => name);
    } finally {
      await this.on("switch", "nft delete table bridge tunnels");
    }
  }

  /** Pulls a host's cable, or with `true` plugs it in again. */
  async setLink(host: string, up: boolean): Promise<void> {
    await this.on("switch", `ip link set to-${host} ${up ? "up" : "down"}`);
  }

  /** Drops a node's Geneve and VXLAN packets in the switch, or with `true` lets them pass again. */
  async setTunnel(node: string, up: boolean): Promise<void> {
    const rules = ["iifname", "oifname"].map((side) => `${side} "to-${node}" udp dport { 4789, 6081 } drop;`);
    const cut = `table bridge cut-${node} { chain lan { type filter hook forward priority -1; ${rules.join(" ")} }; }`;
    await this.on("switch", ["nft", up ? `delete table bridge cut-${node}` : cut]);
  }

  /** Pulls a node's power. Its disk stays. */
  stopNode(node: string): Promise<void> {
    return this.hosts.halt(node);
  }

  /** Boots a stopped node, with a new boot id. `beforeKubelet` stands for the host's own boot scripts. */
  async startNode(node: string, beforeKubelet?: () => Promise<unknown>): Promise<void> {
    await bootNode(this.hosts, node);
    await beforeKubelet?.();
    startKubelet(this.hosts, node);
  }

  async reboot(node: string, beforeKubelet?: () => Promise<unknown>): Promise<void> {
    await this.stopNode(node);
    await this.startNode(node, beforeKubelet);
  }

  stopApiServer(): Promise<void> {
    return this.hosts.stopDaemon("cp", "kube-apiserver");
  }

  async startApiServer(): Promise<void> {
    startApiServer(this.hosts);
    await waitFor("the API server", () => this.api.get("/readyz"), { seconds: 240 });
  }

  async restartApiServer(): Promise<void> {
    await this.stopApiServer();
    await this.startApiServer();
  }

  /** The pods that are not ready, with the end of their logs: what to read first after a failure. */
  async diagnose(): Promise<string> {
    const lines = [];
    for (const { metadata, spec, status } of await this.api.list("/api/v1/pods")) {
      if (status.conditions?.some((each) => each.type === "Ready" && each.status === "True")) continue;
      lines.push(`${metadata.namespace}/${metadata.name} on ${spec.nodeName}: ${status.phase}`);
      for (const { name, state } of status.containerStatuses ?? []) {
        const path = `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}/log?container=${name}&tailLines=15`;
        const { body } = await this.api.request("GET", path);
        lines.push(`  ${name}: ${JSON.stringify(state)}`, body.message ?? body);
      }
    }
    return lines.join("\n");
  }

  down(): Promise<void> {
    return this.hosts.destroy();
  }
}
