import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { migrate, startMigrate } from "../../support/cli.ts";
import { netNamespace } from "../../support/direct/seed.ts";
import { startProxy } from "../../support/proxy.ts";
import { onTerminal } from "../../support/terminal.ts";
import { lacks } from "../../support/tiers.ts";
import {
  api,
  attempt,
  beginWithPlan,
  cwd,
  file,
  json,
  ourWrites,
  run,
  succeed,
  where,
  workIn,
  world,
} from "./support/command-line.ts";
import { grant, stateOf } from "./support/worlds.ts";

const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
const firewallOf = (namespace) => `/apis/k8s.ovn.org/v1/namespaces/${namespace}/egressfirewalls/default`;
const fence = (namespace, cidrSelector, name = "fence") => ({
  apiVersion: "network.openshift.io/v1",
  kind: "EgressNetworkPolicy",
  metadata: { name, namespace },
  spec: { egress: [{ type: "Deny", to: { cidrSelector } }] },
});

describe.skipIf(lacks({ tier: "api", programs: ["tmux"] }))("the runner, from the command line", () => {
  beginWithPlan();

  async function refused(args, status, code, options = where()) {
    const before = ourWrites().length;
    const result = await migrate([...args, "--yes", "--no-verify", "-o", "json"], options);
    expect({ status: result.status, code: JSON.parse(result.stdout).error?.code }).toEqual({ status, code });
    expect(result.stderr).not.toMatch(/^\s+at /m);
    expect(ourWrites().slice(before)).toEqual([]);
    return result.stderr;
  }
  async function addProject(name, netid) {
    await api.put(netNamespace(name, netid));
    await api.create({ apiVersion: "v1", kind: "Namespace", metadata: { name } });
    await api.create(fence(name, "0.0.0.0/0"));
  }

  test("a dry run writes nothing, and without a terminal nothing runs unconfirmed", async () => {
    const [before, files] = [ourWrites().length, readdirSync(file(""))];
    expect((await run("apply", "--dry-run")).stdout).toMatch(/\+kind: EgressFirewall[\s\S]*Undo:/);
    expect(await run("apply")).toMatchObject({ status: 2, stderr: expect.stringContaining("--yes") });
    expect([ourWrites().length, readdirSync(file(""))]).toEqual([before, files]);
  });

  test("--step runs one step, and only the next", async () => {
    await refused(["apply", "--step", "drain-sdn"], 2, "STEP_NOT_NEXT");
    await succeed("apply", "--step");
    const { steps } = await json("status");

    expect(steps.filter(({ state }) => state !== "pending")).toMatchObject([{ id: "backup", state: "done" }]);
    expect(statSync(file("backup.json")).mode & 0o777).toBe(0o600);
    expect(await run("plan", "--strategy", "direct")).toMatchObject({ status: 3 });
  });

  test("an edited plan, a newer journal, another cluster and a weak account are refused before any write", async () => {
    const original = readFileSync(file("plan.json"), "utf8");
    writeFileSync(file("plan.json"), original.replaceAll("198.51.100.0/24", "0.0.0.0/0"));
    await refused(["apply"], 3, "PLAN_EDITED");
    writeFileSync(file("plan.json"), original);

    const weak = await startProxy(api, "reader");
    onTestFinished(() => weak.stop());
    await grant(api, "reader", "plan.yaml", "apply.yaml");
    expect(await refused(["apply"], 2, "API_FORBIDDEN", where(weak.kubeconfig))).toContain("bind clusterroles");

    const version = {
      apiVersion: "config.openshift.io/v1",
      kind: "ClusterVersion",
      metadata: { name: "version" },
      spec: { clusterID: "another" },
    };
    writeFileSync(join(cwd, "version.json"), JSON.stringify(version));
    await run("plan", "--from", file("snapshot.json"), "version.json", "--strategy", "direct", "--out", "other");
    await refused(["apply", "--plan", "other"], 3, "WRONG_CLUSTER");

    writeFileSync(file("journal.json"), '{"formatVersion":2}');
    await refused(["rollback"], 2, "FORMAT_TOO_NEW");
  });

  test("a held lock names its holder, and is taken over once its lease has ended", async () => {
    const lease = (age) => ({
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: { name: "migrate", namespace: "kube-system" },
      spec: {
        holderIdentity: "ops@bastion",
        leaseDurationSeconds: 3600,
        renewTime: new Date(Date.now() - age).toISOString().replace("Z", "000Z"),
      },
    });
    await api.put(lease(0));
    expect(await refused(["apply"], 3, "LOCK_HELD")).toContain("ops@bastion");
    await refused(["rollback"], 3, "LOCK_HELD");

    await api.put(lease(3_601_000));
    await succeed("apply", "--step");
    expect(await api.list(LEASES)).not.toContainEqual(
      expect.objectContaining({ metadata: expect.objectContaining({ name: "migrate" }) }),
    );
  });

  test("drift is refused with its difference; --accept-drift takes a new namespace, and not an edited rule", async () => {
    await addProject("late", 200);
    expect(await refused(["apply"], 3, "PLAN_STALE")).toContain("+ create EgressFirewall/late/default");
    expect(readdirSync(cwd).filter((name) => existsSync(join(cwd, name, "report.md")))).toHaveLength(2);

    const grown = await world.checkpoint();
    await api.put(fence("shop", "203.0.113.0/24"));
    expect(await refused(["apply", "--accept-drift"], 3, "PLAN_STALE")).toContain(
      "~ create EgressFirewall/shop/default",
    );

    await world.restore(grown);
    await succeed("apply", "--accept-drift", "--until", "apply-firewalls");
    expect((await api.get(firewallOf("late"))).spec.egress.at(-1).type).toBe("Deny");
  });

  test("just before the outage, what others changed is caught up, and a rollback keeps their changes", async () => {
    await succeed("apply", "--until", "start-control-plane");
    await addProject("late", 200);
    await api.put(fence("shop", "203.0.113.0/24"));
    await api.create(fence("late", "10.0.0.0/8", "second"));
    expect(await attempt("apply")).toMatchObject({
      status: 3,
      stderr: expect.stringContaining("The outage has not begun"),
    });

    await api.remove(fence("late", "", "second"));
    await succeed("apply");
    expect((await api.get(firewallOf("shop"))).spec.egress).toEqual(fence("shop", "203.0.113.0/24").spec.egress);
    expect((await api.get(firewallOf("late"))).spec.egress.at(-1).type).toBe("Deny");

    expect(await json("rollback", "--yes", "--no-verify")).toMatchObject({ phase: "rolled-back", conflicts: [] });
    expect((await api.get(await api.pathOf(fence("shop")))).spec).toEqual(fence("shop", "203.0.113.0/24").spec);
  });

  test("Ctrl-C says where things stand; after a kill, a colleague finishes from an empty folder", async () => {
    const before = await stateOf(api);
    for (const signal of ["SIGINT", "SIGKILL"]) {
      const proxy = await startProxy(api);
      const running = startMigrate(["apply", "--yes", "--no-verify"], where(proxy.kubeconfig));
      const marker = signal === "SIGINT" ? "customresourcedefinitions" : "egressfirewalls?";
      proxy.judge = ({ isWrite, url }) => {
        if (isWrite && url.includes(marker) && !running.child.killed) running.child.kill(signal);
      };
      const { status, stderr } = await running.done;
      await proxy.stop();
      expect(status).toBe(signal === "SIGINT" ? 130 : 137);
      if (signal === "SIGINT")
        expect(stderr).toMatch(/install-ovn has begun[\s\S]*migrate apply[\s\S]*migrate rollback/);
    }

    workIn(join(cwd, "colleague"));
    mkdirSync(cwd);
    expect((await json("status")).steps).toContainEqual(
      expect.objectContaining({ id: "apply-firewalls", state: "running" }),
    );
    await succeed("apply");
    await succeed("rollback", "--plan", "another-empty-folder");
    await world.settled();
    expect(await stateOf(api)).toEqual(before);
  });

  test("rollback --to keeps the earlier steps; finalize needs a verification, and ends the way back", async () => {
    await succeed("apply", "--until", "apply-egress-ips");
    expect((await json("finalize")).error.code).toBe("NOT_APPLIED");
    await succeed("rollback", "--to", "apply-firewalls");
    expect(await api.list("/apis/k8s.ovn.org/v1/egressips")).toEqual([]);
    expect(await api.get(firewallOf("shop"))).toMatchObject({ kind: "EgressFirewall" });

    await succeed("apply");
    expect((await json("finalize")).error.code).toBe("NOT_VERIFIED");
    await succeed("finalize");
    expect(await api.list("/api/v1/namespaces/kube-system/secrets")).toEqual([]);
    await refused(["rollback"], 3, "ALREADY_FINALIZED");

    expect(readFileSync(file("report.md"), "utf8")).toMatch(
      /Migrated and finalized.*--no-verify[\s\S]*## Record of the run/,
    );
  });

  test("on a terminal, the assistant leads to apply, which shows each step and wants the name for the outage", async () => {
    await succeed("apply", "--until", "apply-policies");
    const { name } = JSON.parse(readFileSync(file("plan.json"), "utf8")).cluster;
    const open = async (...args) => {
      const terminal = await onTerminal(args, { cwd, env: { KUBECONFIG: api.kubeconfig, NO_COLOR: "1" } });
      onTestFinished(() => terminal.close());
      return terminal;
    };

    const declining = await open();
    await declining.shows(/apply-firewalls is next[\s\S]*What next\?/);
    await declining.press("Enter");
    await declining.shows(/\+kind: EgressFirewall[\s\S]*Impact:[\s\S]*Undo:[\s\S]*Run apply-firewalls\?/);
    await declining.press("Enter");
    expect(await declining.status()).toBe(0);
    expect(await declining.screen(true)).toMatch(/Stopped, as you asked[\s\S]*Next: migrate apply/);
    expect(await declining.screen(true)).not.toMatch(/\[3\dm/);

    await succeed("apply", "--until", "watch-outage");
    const interrupting = await open("apply", "--no-verify");
    await interrupting.shows(/type the cluster's name/);
    await interrupting.press("yes", "Enter");
    await interrupting.shows(/not this cluster's name[\s\S]*type the cluster's name/);
    await interrupting.press("C-c");
    expect(await interrupting.status()).toBe(130);
    expect(await api.list("/api/v1/namespaces/openshift-sdn/pods")).not.toEqual([]);

    const confirming = await open("apply", "--no-verify", "--step");
    await confirming.shows(/you confirm these points, which migrate cannot check[\s\S]*type the cluster's name/);
    await confirming.press(name, "Enter");
    expect(await confirming.status()).toBe(0);
    expect(await api.list("/api/v1/namespaces/openshift-sdn/pods")).toEqual([]);
  });
});
