// npm run bundle [-- --out DIR] [--node FILE] [--no-archive]
// Writes migrate.mjs, which needs only Node, and an archive for Linux hosts that have no Node, with their checksums.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { parseArgs } from "node:util";
import { buildOptions } from "../bin/compile.js";
import { installDependencies } from "./setup/dependencies.js";
import { CHECKOUT } from "./setup/places.js";

const { values: options } = parseArgs({
  options: {
    out: { type: "string", default: join(CHECKOUT, "dist") },
    node: { type: "string", default: process.execPath },
    "no-archive": { type: "boolean" },
  },
});
const out = resolve(options.out);
const read = (...parts) => fs.readFileSync(join(...parts), "utf8");
const manifest = JSON.parse(read(CHECKOUT, "package.json"));

const LAUNCHER = `#!/bin/sh
home=$(dirname "$(dirname "$(readlink -f "$0")")")
exec "$home/lib/node" "$home/lib/migrate.mjs" "$@"
`;

/** The licence texts of the packages that went into the bundle. */
function notices(inputs) {
  const packages = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const entries = [...packages].sort().map((folder) => {
    const { name, version, license } = JSON.parse(read(CHECKOUT, folder, "package.json"));
    const files = fs.readdirSync(join(CHECKOUT, folder)).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [`${name} ${version} (${license})`, ...files.map((file) => read(CHECKOUT, folder, file))].join("\n\n");
  });
  return `${entries.join(`\n\n${"-".repeat(80)}\n\n`)}\n`;
}

async function writeBundle() {
  const { build } = await import("esbuild");
  const { metafile } = await build({ ...buildOptions(), outfile: join(out, "migrate.mjs"), metafile: true });
  fs.chmodSync(join(out, "migrate.mjs"), 0o755);
  fs.writeFileSync(join(out, "NOTICES.txt"), notices(Object.keys(metafile.inputs)));
  return ["migrate.mjs", "NOTICES.txt"];
}

function fail(message) {
  console.error(`${message}\nPass --node with a Linux binary of the official Node.js build, or pass --no-archive.`);
  process.exit(2);
}

async function writeArchive() {
  const node = fs.realpathSync(options.node);
  const facts = "[process.platform, process.arch, process.version, process.config.variables.node_shared].join(' ')";
  const [platform, arch, version, shared] = execFileSync(node, ["-p", facts], { encoding: "utf8" }).trim().split(" ");
  if (platform !== "linux") fail(`${node} is not for Linux.`);
  if (shared === "true") fail(`${node} needs a shared libnode, which the target host will not have.`);

  const name = `migrate-${manifest.version}-linux-${arch}`;
  const stage = fs.mkdtempSync(join(out, ".stage-"));
  const put = (from, to) => fs.cpSync(from, join(stage, name, to), { recursive: true });
  try {
    put(node, "lib/node");
    put(join(out, "migrate.mjs"), "lib/migrate.mjs");
    for (const path of ["LICENSE", "README.md", "MIGRATION.md", "docs", "deploy/rbac", "samples", "schemas"]) {
      if (fs.existsSync(join(CHECKOUT, path))) put(join(CHECKOUT, path), path);
    }
    const prefix = dirname(dirname(node));
    const licence = ["LICENSE", "share/doc/nodejs/LICENSE"].map((path) => join(prefix, path)).find(fs.existsSync);
    const nodeNotice = `Node.js ${version} (MIT)\n\n${licence ? read(licence) : "See LICENSE in its source."}\n\n`;
    fs.writeFileSync(join(stage, name, "NOTICES.txt"), nodeNotice + read(out, "NOTICES.txt"));
    fs.mkdirSync(join(stage, name, "bin"));
    for (const bin of Object.keys(manifest.bin))
      fs.writeFileSync(join(stage, name, "bin", bin), LAUNCHER, { mode: 0o755 });
    const { create } = await import("tar");
    await create({ cwd: stage, file: join(out, `${name}.tar.gz`), gzip: { level: 3 }, portable: true }, [name]);
  } finally {
    fs.rmSync(stage, { recursive: true });
  }
  return `${name}.tar.gz`;
}

await installDependencies({ dev: true });
fs.mkdirSync(out, { recursive: true });
const files = await writeBundle();
if (!options["no-archive"]) files.push(await writeArchive());
const sha256 = (file) =>
  createHash("sha256")
    .update(fs.readFileSync(join(out, file)))
    .digest("hex");
fs.writeFileSync(join(out, "SHA256SUMS"), files.map((file) => `${sha256(file)}  ${file}\n`).join(""));
for (const file of [...files, "SHA256SUMS"]) console.log(relative(process.cwd(), join(out, file)));
