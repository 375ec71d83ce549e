// npm run bench                    every benchmark of test/bench
// npm run bench -- NAME [ARGS]     one of them
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { installDependencies } from "./setup/dependencies.js";
import { CHECKOUT, SEARCH_PATH } from "./setup/places.js";
import { run } from "./setup/run.js";

const SUFFIX = ".bench.ts";
const folder = join(CHECKOUT, "test/bench");
const known = readdirSync(folder)
  .filter((file) => file.endsWith(SUFFIX))
  .map((file) => file.slice(0, -SUFFIX.length));

const [chosen, ...args] = process.argv.slice(2);
if (chosen && !known.includes(chosen)) {
  console.error(`There is no benchmark "${chosen}". Choose from: ${known.join(", ")}.`);
  process.exit(2);
}

await installDependencies({ dev: true });
for (const name of chosen ? [chosen] : known) {
  console.log(`\n== ${name}`);
  const script = ["--expose-gc", "--import", "tsx", join(folder, name + SUFFIX), ...args];
  const status = await run(process.execPath, script, { cwd: CHECKOUT, env: { ...process.env, PATH: SEARCH_PATH } });
  process.exitCode ||= status;
}
