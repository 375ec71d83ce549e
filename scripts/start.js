// npm start            plans the sample cluster
// npm start -- ARGS    runs `migrate ARGS`
import { join, relative } from "node:path";
import { installDependencies } from "./setup/dependencies.js";
import { CHECKOUT, callerFolder } from "./setup/places.js";
import { run } from "./setup/run.js";

await installDependencies({ dev: false });

const cwd = callerFolder("start");
const given = process.argv.slice(2);
const sample = ["plan", "--from", relative(cwd, join(CHECKOUT, "samples/cluster.yaml")), "--yes"];
const args = given.length > 0 ? given : sample;
process.exitCode = await run(process.execPath, [join(CHECKOUT, "bin/migrate.js"), ...args], { cwd });
