import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { run, supervise, until } from "./process.ts";

export const OVS_RUN = "/var/run/openvswitch";

/** Each argument is one command of the transaction. No word may hold a space. */
export function vsctl(...commands: string[]): Promise<string> {
  return run(["ovs-vsctl", "--timeout=30", ...commands.flatMap((command) => ["--", ...command.split(" ")])]);
}

export function replaceFlows(bridge: string, flows: string[]): Promise<string> {
  return run(["ovs-ofctl", "-O", "OpenFlow14", "--bundle", "replace-flows", bridge, "-"], flows.join("\n"));
}

/** Changes when ovs-vswitchd restarts, and so has lost its flows. */
export const switchInstance = () => readFileSync(`${OVS_RUN}/ovs-vswitchd.pid`, "utf8");

export async function ovsReady(): Promise<void> {
  const answers = () => existsSync(`${OVS_RUN}/db.sock`) && run(["ovs-appctl", "-t", control(), "version"]);
  const control = () => `${OVS_RUN}/ovs-vswitchd.${switchInstance().trim()}.ctl`;
  await until("ovs_ready", answers);
}

/** Runs Open vSwitch in this container, once no other instance does. */
export async function serveOvs(): Promise<void> {
  const isFree = () => run(["ovs-vsctl", "--timeout=2", "show"]).then(() => false, Boolean);
  await until("the end of the other Open vSwitch", isFree, 600);
  const database = "/etc/openvswitch/conf.db";
  mkdirSync(OVS_RUN, { recursive: true });
  rmSync(`${OVS_RUN}/db.sock`, { force: true });
  if (!existsSync(database)) await run(["ovsdb-tool", "create", database]);
  supervise(["ovsdb-server", database, `--remote=punix:${OVS_RUN}/db.sock`, "--pidfile"]);
  await until("ovsdb-server", () => existsSync(`${OVS_RUN}/db.sock`));
  const vsctlAlone = (command: string) => run(["ovs-vsctl", "--retry", "--no-wait", ...command.split(" ")]);
  const id = await vsctlAlone("init -- --if-exists get Open_vSwitch . external_ids:system-id");
  await vsctlAlone(`set Open_vSwitch . external_ids:system-id=${id || crypto.randomUUID()}`);
  supervise(["ovs-vswitchd", "--pidfile"]);
}
