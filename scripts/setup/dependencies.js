import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT } from "./places.js";
import { runInstaller } from "./run.js";

function readPackage(...folder) {
  try {
    return JSON.parse(readFileSync(join(CHECKOUT, ...folder, "package.json"), "utf8"));
  } catch {
    return {};
  }
}

/** Runs `npm ci` unless every pinned package is there in its version. Ends the process if that fails. */
export async function installDependencies({ dev }) {
  const { dependencies, devDependencies } = readPackage();
  const wanted = Object.entries({ ...dependencies, ...(dev ? devDependencies : {}) });
  if (wanted.every(([name, version]) => readPackage("node_modules", name).version === version)) return;
  if (
    await runInstaller("npm", ["ci", "--include=dev", "--no-audit", "--no-fund", "--loglevel=warn"], { cwd: CHECKOUT })
  )
    return;
  console.error("The npm packages could not be installed. Fix what `npm ci` reports, then run this again.");
  process.exit(1);
}
