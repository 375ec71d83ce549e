import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { TOOL_VERSION } from "../../src/model/version.ts";
import { migrate, outputOf, startProgram } from "../support/cli.ts";
import { CHECKOUT, lacks, program } from "../support/tiers.ts";

const root = mkdtempSync(join(tmpdir(), "migrate-install-"));
const sample = join(root, "cluster.yaml");
/** npm hands its own settings down to scripts, and among them is the checkout as the place to install. */
const npmVariables = Object.keys(process.env).filter((name) =>
  /^npm_(config_(local_|global_)?prefix|package)/.test(name),
);
const env = Object.fromEntries(npmVariables.map((name) => [name, undefined]));
let expectedId: string;

/** The `direct` strategy needs the manifests of deploy/ as well as the tables of mappings/. */
const planArguments = (out: string) => ["plan", "--from", sample, "--strategy", "direct", "--out", out];
const idIn = (folder: string) => JSON.parse(readFileSync(join(folder, "plan.json"), "utf8")).id;

/** npm's own exit status proves nothing: some broken installs end in 0. */
async function expectWorking(command: string[], path = process.env.PATH): Promise<void> {
  const cwd = mkdtempSync(join(root, "work-"));
  const options = { cwd, env: { PATH: path } };
  expect(await outputOf([...command, "--version"], options)).toBe(`${TOOL_VERSION}\n`);
  const { stderr } = await startProgram([...command, ...planArguments("plan")], options).done;
  expect(existsSync(join(cwd, "plan/report.html")), stderr).toBe(true);
  expect(idIn(join(cwd, "plan"))).toBe(expectedId);
}

async function install(what: string): Promise<string> {
  const prefix = mkdtempSync(join(root, "prefix-"));
  const flags = ["--global", "--prefix", prefix, "--prefer-offline", "--no-audit", "--no-fund"];
  await outputOf(["npm", "install", ...flags, what], { cwd: root, env });
  return join(prefix, "bin");
}

beforeAll(async () => {
  cpSync(join(CHECKOUT, "samples/cluster.yaml"), sample);
  await migrate(planArguments(join(root, "expected")));
  expectedId = idIn(join(root, "expected"));
});
afterAll(() => rmSync(root, { recursive: true }));

describe("the tarball of npm pack", () => {
  let bin: string;
  beforeAll(async () => {
    await outputOf(["npm", "pack", "--pack-destination", root], { cwd: CHECKOUT });
    bin = await install(
      join(
        root,
        readdirSync(root).find((name) => name.endsWith(".tgz")),
      ),
    );
  });

  test("plans", () => expectWorking([join(bin, "migrate")]));

  test.skipIf(lacks({ programs: ["kubectl"] }))("is a plugin of kubectl", async () => {
    const options = { cwd: root, env: { PATH: `${bin}:${process.env.PATH}` } };
    expect(await outputOf([program("kubectl"), "migrate-sdn", "--version"], options)).toBe(`${TOOL_VERSION}\n`);
  });
});

test.skipIf(lacks({ programs: ["git"] }))("an install from a git URL plans", async () => {
  // A repository of the files as they are now, so that uncommitted work is what gets tested.
  const repository = join(root, "repository");
  const git = (...args: string[]) => outputOf(["git", `--git-dir=${repository}`, ...args], { cwd: CHECKOUT });
  await git("init", "--bare", "--quiet");
  await git("--work-tree=.", "add", "--all");
  await git(
    "--work-tree=.",
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.com",
    "commit",
    "--message=Release",
  );
  await expectWorking([join(await install(`git+file://${repository}`), "migrate")]);
});

describe.skipIf(process.platform !== "linux")("the bundle", () => {
  const dist = join(root, "dist");
  beforeAll(() => outputOf([process.execPath, join(CHECKOUT, "scripts/bundle.js"), "--out", dist]));

  test("plans as a single file", () => expectWorking([process.execPath, join(dist, "migrate.mjs")]));

  test("is ASCII, since one other character doubles the memory that Node holds its text in", () => {
    expect(readFileSync(join(dist, "migrate.mjs"), "utf8").match(/.{0,20}\P{ASCII}/u)).toBeNull();
  });

  test("carries the manifests of deploy/", () => {
    const bundle = readFileSync(join(dist, "migrate.mjs"), "utf8");
    const paths = readdirSync(join(CHECKOUT, "deploy"), { recursive: true, encoding: "utf8" });
    expect(paths.filter((path) => path.endsWith(".yaml") && !bundle.includes(`"${path}":`))).toEqual([]);
  });

  test("matches its checksums, and plans from the archive on a host without Node", async () => {
    await outputOf(["sha256sum", "--check", "SHA256SUMS"], { cwd: dist });
    const name = `migrate-${TOOL_VERSION}-linux-${process.arch}`;
    await outputOf(["tar", "-xzf", join(dist, `${name}.tar.gz`), "-C", root]);
    const tools = join(root, "tools");
    mkdirSync(tools);
    for (const tool of ["dirname", "readlink"]) symlinkSync(program(tool), join(tools, tool));
    symlinkSync(join(root, name, "bin/migrate"), join(tools, "migrate"));
    await expectWorking([join(tools, "migrate")], tools);
  });
});
