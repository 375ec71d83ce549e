// The package ships its source, so that an install from git needs no build step. This compiles it on first use.
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const ENTRY = "main.mjs";
const BUILDS_KEPT = 5;
const HOUR_MS = 3600 * 1000;

// Some dependencies are CommonJS, and one loads a module that newer versions of Node warn about.
const BANNER = `#!/usr/bin/env node
import { createRequire as createBundleRequire } from "node:module";
const require = createBundleRequire(import.meta.url);
process.noDeprecation = true;`;

function filesIn(folder) {
  const entries = fs.readdirSync(join(ROOT, folder), { withFileTypes: true });
  return entries
    .flatMap((entry) => (entry.isDirectory() ? filesIn(`${folder}/${entry.name}`) : `${folder}/${entry.name}`))
    .sort();
}

/** esbuild's options for a build that needs nothing but Node. */
export function buildOptions() {
  const deploy = filesIn("deploy").map((path) => [
    path.slice("deploy/".length),
    fs.readFileSync(join(ROOT, path), "utf8"),
  ]);
  return {
    absWorkingDir: ROOT,
    entryPoints: ["src/cli/main.ts"],
    bundle: true,
    platform: "node",
    target: "node20",
    format: "esm",
    banner: { js: BANNER },
    define: { EMBEDDED_DEPLOY: JSON.stringify(Object.fromEntries(deploy)) },
    minifyWhitespace: true,
    legalComments: "none",
    tsconfigRaw: {},
    logLevel: "error",
  };
}

/** Changes with any edit or reinstall. Packed files all have one mtime, so it goes by ctime. */
function fingerprint() {
  const hash = createHash("sha256").update(ROOT);
  for (const path of ["package.json", ...["bin", "src", "mappings", "deploy"].flatMap(filesIn)]) {
    const { size, ctimeMs } = fs.statSync(join(ROOT, path));
    hash.update(`${path} ${size} ${ctimeMs}\n`);
  }
  return hash.digest("hex").slice(0, 24);
}

/** In chunks, so that a command loads only what it uses. */
async function compileInto(outdir) {
  const { build, stop } = await import("esbuild");
  await build({ ...buildOptions(), outdir, splitting: true, outExtension: { ".js": ".mjs" }, logLevel: "silent" });
  await stop();
}

/** A running command loads its chunks as it needs them, so the latest builds stay. */
function removeOldBuilds(cache) {
  const builds = fs.readdirSync(cache).map((name) => {
    const path = join(cache, name);
    return { path, used: fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0 };
  });
  for (const { path, used } of builds.sort((a, b) => b.used - a.used).slice(BUILDS_KEPT)) {
    if (Date.now() - used > HOUR_MS) fs.rmSync(path, { recursive: true, force: true });
  }
}

async function cached() {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "sdn-to-ovn-migrate", "compiled");
  const folder = join(cache, fingerprint());
  if (fs.existsSync(join(folder, ENTRY))) {
    fs.utimesSync(folder, new Date(), new Date());
    return folder;
  }
  fs.mkdirSync(cache, { recursive: true, mode: 0o700 });
  removeOldBuilds(cache);
  const staging = fs.mkdtempSync(`${folder}-`);
  try {
    await compileInto(staging);
    fs.renameSync(staging, folder);
  } catch (error) {
    fs.rmSync(staging, { recursive: true, force: true });
    // Another process may have got there first.
    if (!fs.existsSync(join(folder, ENTRY))) throw error;
  }
  return folder;
}

async function throwaway() {
  const folder = fs.mkdtempSync(join(tmpdir(), "migrate-compiled-"));
  process.on("exit", () => fs.rmSync(folder, { recursive: true, force: true }));
  await compileInto(folder);
  return folder;
}

/** The path of the compiled program. Where the cache cannot be written, it is compiled for this run alone. */
export async function compiled() {
  return join(await cached().catch(throwaway), ENTRY);
}
