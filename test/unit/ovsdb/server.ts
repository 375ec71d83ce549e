import { chmodSync, copyFileSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { outputOf, startProgram } from "../../support/cli.ts";
import { program } from "../../support/tiers.ts";
import { waitFor } from "../../support/wait.ts";

export const OVSDB_PROGRAMS = ["ovsdb-server", "ovsdb-client", "ovsdb-tool"];

/** A real ovsdb-server on a copy of a database, or on a new one made from a schema file. */
export async function serve(source: string, flags: string[] = []) {
  const folder = mkdtempSync(join(tmpdir(), "ovsdb-"));
  const [file, socket] = [join(folder, "db"), join(folder, "sock")];
  if (source.endsWith(".ovsschema")) await outputOf([program("ovsdb-tool"), "create", file, source]);
  else copyFileSync(source, file);
  chmodSync(file, 0o600);
  const server = startProgram([
    program("ovsdb-server"),
    file,
    `--remote=punix:${socket}`,
    `--unixctl=${folder}/ctl`,
    ...flags,
  ]);
  const remote = `unix:${socket}`;
  await waitFor("ovsdb-server", () => outputOf([program("ovsdb-client"), "list-dbs", remote]), { everyMs: 10 });
  return {
    remote,
    socket,
    server,
    async transact(database: string, ...operations: object[]) {
      const results = JSON.parse(
        await outputOf([program("ovsdb-client"), "transact", remote, JSON.stringify([database, ...operations])]),
      );
      if (results.some((result) => result?.error)) throw new Error(JSON.stringify(results));
      return results;
    },
    async stop() {
      server.child.kill();
      const { stderr } = await server.done;
      rmSync(folder, { recursive: true, force: true });
      return stderr;
    },
  };
}
