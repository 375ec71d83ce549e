// npm run bench -- topology [NODES]
// The whole of `migrate verify --from --ovn-nb` on a central database, against `ovsdb-client dump` of the same tables.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { MIGRATE, outputOf } from "../support/cli.ts";
import { program } from "../support/tiers.ts";
import { serve } from "../unit/ovsdb/server.ts";
import { writeExport } from "./cluster/export.ts";
import { measureNode, printCost } from "./cluster/measure.ts";
import { layoutOf, objectsOf } from "./northbound/cluster.ts";
import { appendRecord, tablesOf } from "./northbound/database.ts";

const nodes = Number(process.argv[2] ?? 2000);
const folder = mkdtempSync(join(tmpdir(), "migrate-bench-"));
const [file, objects] = [join(folder, "nb.db"), join(folder, "cluster.json")];

async function prepare(): Promise<void> {
  const layout = layoutOf(nodes);
  const tables = tablesOf(layout);
  await outputOf([program("ovsdb-tool"), "create", file, "/usr/share/ovn/ovn-nb.ovsschema"]);
  appendRecord(file, tables);
  await writeExport(objects, objectsOf(layout));
  console.log(
    `${nodes} nodes, ${Object.keys(tables.Logical_Switch_Port).length} ports, ${Object.keys(tables.ACL).length} ACLs`,
  );
}

await prepare();
globalThis.gc();
const db = await serve(file);
try {
  // The database holds no table but those that are verified, so one dump of all is a dump of the same.
  const began = performance.now();
  await outputOf([
    "sh",
    "-c",
    '"$0" --format=json dump "$1" OVN_Northbound >/dev/null',
    program("ovsdb-client"),
    db.remote,
  ]);
  const dump = (performance.now() - began) / 1000;
  console.log(`${"ovsdb-client dump".padEnd(44)}${`${dump.toFixed(1)} s`.padStart(14)}`);
  const verify = await measureNode(folder, [MIGRATE, "verify", "--from", objects, "--ovn-nb", db.remote]);
  printCost("verify, which passed", verify);
  console.log(`verify / dump: ${(verify.wall / dump).toFixed(2)}x in time (target: at most 3x)`);
  console.log(`peak memory: ${verify.mebibytes.toFixed(0)} MiB (target: under 1024 MiB)`);
} finally {
  await db.stop();
  rmSync(folder, { recursive: true });
}
