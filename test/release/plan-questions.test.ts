import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { load } from "js-yaml";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { onTerminal } from "../support/terminal.ts";
import { lacks } from "../support/tiers.ts";
import { an, having, MULTITENANT, plain } from "../unit/preflight/clusters.ts";

const policy = (name, owner) =>
  an("NetworkPolicy", `shop/${name}`, {
    metadata: { ownerReferences: [{ kind: owner, name }] },
    spec: { podSelector: {} },
  });
const CLUSTER = having(plain, MULTITENANT, policy("a", "Kafka"), policy("b", "Kafka"), policy("c", "Redis"));

describe.skipIf(lacks({ programs: ["tmux"] }))("plan on a terminal", () => {
  let cwd: string;
  let terminal: Awaited<ReturnType<typeof onTerminal>> | undefined;

  async function start(args = [], env = {}) {
    await terminal?.close();
    terminal = await onTerminal(["plan", "--from", "cluster.json", ...args], { cwd, env });
    return terminal;
  }
  async function choose(label, downs) {
    await terminal.shows(/❯ decide later/);
    await terminal.press(...Array(downs).fill("Down"));
    await terminal.shows(new RegExp(`❯ ${label}`));
    await terminal.press("Enter");
  }
  const saved = () => load(readFileSync(join(cwd, "migration-plan/migrate.yaml"), "utf8")).answers;

  beforeEach(() => {
    cwd = mkdtempSync(join(tmpdir(), "questions-"));
    writeFileSync(join(cwd, "cluster.json"), CLUSTER.map((object) => JSON.stringify(object)).join("\n"));
  });
  afterEach(async () => {
    await terminal?.close();
    terminal = undefined;
    rmSync(cwd, { recursive: true });
  });

  test("asks once for like objects, with each answer's consequence, saves the answer and does not ask again", async () => {
    const { shows, type, press, status } = await start();
    expect(await shows(/decide one by one/)).toMatch(
      /shop\/a, .*shop\/b, .*shop\/c[\s\S]*remove: They are backed up[\s\S]*keep: OVN enforces/,
    );
    await choose("keep", 2);
    await shows(/Why\?/);
    await type("Their operators need them");
    await press("Enter");

    expect(await status()).toBe(0);
    const answer = { answer: "keep", reason: "Their operators need them" };
    expect(saved()).toEqual({ "DORMANT_POLICY/Kafka": answer, "DORMANT_POLICY/Redis": answer });
    expect(await (await start()).status()).toBe(0);
  });

  test("Ctrl-C exits 130, keeps the answers given so far, and writes no plan", async () => {
    const { shows, press, status } = await start();
    await choose("decide one by one", 3);
    await shows(/one by one[\s\S]*Kafka/);
    await choose("remove", 1);
    await shows(/Why\?/);
    await press("Enter");
    await shows(/Redis[\s\S]*❯ decide later/);
    await press("C-c");

    expect(await status()).toBe(130);
    expect(Object.keys(saved())).toEqual(["DORMANT_POLICY/Kafka"]);
    expect(existsSync(join(cwd, "migration-plan/plan.json"))).toBe(false);
  });

  test("a bare Enter decides nothing", async () => {
    const { shows, press, status, screen } = await start();
    await shows(/❯ decide later/);
    await press("Enter");

    expect(await status()).toBe(3);
    expect(await screen()).toContain("--answer DORMANT_POLICY=keep");
  });

  test("--yes asks nothing and answers nothing, and NO_COLOR is obeyed", async () => {
    const { status, screen } = await start(["--yes"], { NO_COLOR: "1" });

    expect(await status()).toBe(3);
    expect(await screen(true)).not.toContain("\u001b[3");
  });
});
