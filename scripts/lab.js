import { installDependencies } from "./setup/dependencies.js";
import { callerFolder } from "./setup/places.js";
import { installPrograms, obstacles } from "./setup/programs.js";

const USAGE = `npm run lab -- up                  builds a three-node cluster on the SDN, in Linux namespaces
npm run lab -- exec COMMAND...     runs a command where its API server is reachable
npm run lab -- on HOST COMMAND...  runs a command on n1, n2, n3, cp, ext or switch
npm run lab -- down                removes it`;
const LEAST_ARGUMENTS = new Map(Object.entries({ up: 0, down: 0, exec: 1, on: 2 }));

const [verb, ...given] = process.argv.slice(2);
const args = given[0] === "--" ? given.slice(1) : given;
if (!(args.length >= LEAST_ARGUMENTS.get(verb))) {
  console.error(USAGE);
  process.exit(2);
}

await installDependencies({ dev: true });
if (verb === "up") {
  await installPrograms(["lab"]);
  const reasons = obstacles("lab");
  if (reasons.length > 0) {
    console.error(`The lab cannot run here: ${reasons.join("; ")}.`);
    process.exit(1);
  }
}

(await import("tsx/esm/api")).register({ tsconfig: false });
const { VERBS } = await import("../test/lab/support/command.ts");
try {
  process.exit(await VERBS[verb](args, callerFolder("lab")));
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
