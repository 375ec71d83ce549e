// The real OVN daemons, started as the real script starts them.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { ovsReady, vsctl } from "../common/ovs.ts";
import { die, run, supervise, until } from "../common/process.ts";
import { type Config, certificatesOf, connectApi, DATABASE_PORT, databaseHost, readConfig } from "./config.ts";

export const OVN_RUN = "/var/run/ovn";

function tlsFlags(config: Config, identity: string): string[] {
  if (config.transport !== "ssl") return [];
  const [key, cert, ca] = certificatesOf(identity);
  return [`--private-key=${key}`, `--certificate=${cert}`, `--ca-cert=${ca}`];
}

export async function createDatabase(kind: string, file: string): Promise<void> {
  const { cksum, ...schema } = JSON.parse(readFileSync(`/usr/share/ovn/ovn-${kind}.ovsschema`, "utf8"));
  // ovnkube writes this column, which Debian 12's OVN neither has nor minds.
  if (kind === "nb") schema.tables.ACL.columns.tier ??= { type: "integer" };
  writeFileSync(`${file}.schema`, JSON.stringify(schema));
  await run(["ovsdb-tool", "create", file, `${file}.schema`]);
  rmSync(`${file}.schema`);
}

export async function runDatabase(kind: "nb" | "sb"): Promise<void> {
  const config = readConfig();
  const host = process.env.K8S_NODE_IP || die("The IP address of the host could not be determined. Exiting...");
  const [name, global] = kind === "nb" ? ["OVN_Northbound", "NB_Global"] : ["OVN_Southbound", "SB_Global"];
  const [file, base] = [`/etc/ovn/ovn${kind}_db.db`, `${OVN_RUN}/ovn${kind}_db`];
  if (!existsSync(file)) await createDatabase(kind, file);
  rmSync(`${base}.sock`, { force: true });
  supervise([
    ...["ovsdb-server", file, `--remote=punix:${base}.sock`, `--pidfile=${base}.pid`, `--unixctl=${base}.ctl`],
    `--remote=db:${name},${global},connections`,
    ...["private-key", "certificate", "ca-cert"].map((flag) => `--${flag}=db:${name},SSL,${flag.replace("-", "_")}`),
  ]);
  const ctl = (...args: string[]) => run([`ovn-${kind}ctl`, `--db=unix:${base}.sock`, "--timeout=30", ...args]);
  await until(`ovn${kind}_db`, async () => existsSync(`${base}.sock`) && (await ctl("init")) === "", 60);
  if (kind === "nb") await ctl("set", global, ".", "name=global", "options:name=global");
  if (config.transport === "ssl") await ctl("set-ssl", ...certificatesOf(`ovn${kind}`));
  await ctl("--inactivity-probe=0", "set-connection", `p${config.transport}:${DATABASE_PORT[kind]}:${host}`);
  if (kind === "nb") return;

  const northbound = `${config.transport}:${host}:${DATABASE_PORT.nb}`;
  const listDatabases = ["ovsdb-client", ...tlsFlags(config, "ovncontroller"), "list-dbs", northbound];
  await until("check_ovnkube_db_ep", () => run(listDatabases), 50);
  const ports = [
    { name: "north", port: DATABASE_PORT.nb },
    { name: "south", port: DATABASE_PORT.sb },
  ];
  const endpoints = { metadata: { name: "ovnkube-db" }, subsets: [{ addresses: [{ ip: host }], ports }] };
  await connectApi().ensure(`/api/v1/namespaces/${config.namespace}/endpoints`, endpoints, "PATCH");
}

export async function runNorthd(): Promise<void> {
  const config = readConfig();
  const host = await databaseHost(connectApi(), config);
  const databases = Object.entries(DATABASE_PORT).map(
    ([kind, port]) => `--ovn${kind}-db=${config.transport}:${host}:${port}`,
  );
  supervise(["ovn-northd", `--pidfile=${OVN_RUN}/ovn-northd.pid`, ...databases, ...tlsFlags(config, "ovnnorthd")]);
}

export async function runController(): Promise<void> {
  const config = readConfig();
  await ovsReady();
  await databaseHost(connectApi(), config);
  await vsctl("set Open_vSwitch . external_ids:ovn-bridge-datapath-type=netdev");
  supervise(["ovn-controller", `--pidfile=${OVN_RUN}/ovn-controller.pid`, ...tlsFlags(config, "ovncontroller")]);
}
