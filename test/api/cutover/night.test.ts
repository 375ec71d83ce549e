import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { migrate, startMigrate } from "../../support/cli.ts";
import {
  ALARM,
  expectInterruptionSaysSo,
  expectOneDecision,
  LEADS_WITH_ALARM,
  leaks,
  unpack,
  writeHook,
} from "../../support/night.ts";
import { startProxy } from "../../support/proxy.ts";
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
  workInCopyOf,
  world,
} from "./support/command-line.ts";

describe.skipIf(lacks({ tier: "api", programs: ["tmux"] }))("the runner, on the night", () => {
  beginWithPlan();

  let eve;
  const night = () => ({ api, dir: file(""), until: "forget-old-addresses" });
  const report = () => readFileSync(file("report.md"), "utf8");

  beforeEach(async () => {
    if (!eve) {
      await succeed("apply", "--until", "watch-outage");
      await world.settled();
      eve = { cluster: await world.checkpoint(), cwd };
    }
    await world.restore(eve.cluster);
    workInCopyOf(eve.cwd);
  });

  test("the outage takes one decision, and after a rollback the report has both outages", async () => {
    await expectOneDecision(night());
    expect((await succeed("apply")).stdout).toMatch(/Next: migrate verify$/m);

    await succeed("rollback");
    expect(report()).toMatch(/The outage lasted \d+ s\. The outage that the rollback ended lasted \d+ s/);
  });

  test("Ctrl-C in the outage says that the network is down", () => expectInterruptionSaysSo(night(), /egressips/));

  test("a stop in the outage is announced, and leads all that follows, with the cluster or without", async () => {
    const watching = startMigrate(["status", "--watch"], where());
    onTestFinished(() => void watching.child.kill());
    const { stdout, stderr } = await succeed("apply", "--until", "clean-nodes");

    expect(stderr).toMatch(/stops after clean-nodes, inside the outage[\s\S]*drain-sdn: /);
    expect(stdout).toMatch(LEADS_WITH_ALARM);
    await watching.printed(ALARM);
    const failing = [
      run("finalize"),
      run("apply", "--plan", "empty"),
      migrate(["status"], { cwd }),
      run("plan", "--strategy", "direct"),
    ];
    for (const result of await Promise.all(failing)) {
      expect(result).toMatchObject({ stderr: expect.stringMatching(LEADS_WITH_ALARM) });
      expect(result.status).not.toBe(0);
    }

    const { program, events } = writeHook(cwd);
    await succeed("rollback", "--hook", program);
    expect((await watching.done).stdout).toMatch(/^Network: up\n.*rolled back/m);
    const told = events().filter(({ event }) => !event.startsWith("step-"));
    expect(told).toMatchObject([
      { event: "outage-end", command: "rollback", network: "up" },
      { event: "run-done", phase: "rolled-back" },
    ]);
  });

  test("a hook can stop the run before the outage; within it, it changes nothing but the record", async () => {
    for (const event of ["step-start", "outage-start"]) {
      const { program } = writeHook(cwd, `${event}*) echo the freeze is on; exit 1;;`);
      expect(await attempt("apply", "--hook", program)).toMatchObject({
        status: 3,
        stderr: expect.stringMatching(/^(?![\s\S]*is down)[\s\S]*the freeze is on/),
      });
    }
    expect((await json("status")).steps.find(({ id }) => id === "drain-sdn").state).toBe("pending");

    const arms = 'step-start*down) echo "posted with $CHAT_TOKEN"; exit 7;; "step-done clean-nodes down") sleep 3000;;';
    const { program, events } = writeHook(cwd, arms);
    const env = { KUBECONFIG: api.kubeconfig, CHAT_TOKEN: "plain-looking" };
    const args = ["apply", "--yes", "--no-verify", "--hook", program, "--hook-timeout", "3000"];
    expect(await migrate(args, { cwd, env })).toMatchObject({ status: 0 });

    const { id: planId } = JSON.parse(readFileSync(file("plan.json"), "utf8"));
    expect(events().slice(0, 2)).toMatchObject([
      { event: "step-start", step: "drain-sdn", planId, time: expect.stringMatching(/Z$/) },
      { event: "outage-start", step: "drain-sdn", network: "up" },
    ]);
    expect(events().map(({ event }) => event)).toEqual(expect.arrayContaining(["outage-end", "run-done"]));
    expect(report()).toMatch(/the freeze is on[\s\S]*was ended with the command[\s\S]*status 7.*posted with/);
    expect(report()).not.toContain(env.CHAT_TOKEN);
  });

  test("a bundle from mid-outage names the step and the node, and holds no secret that was planted", async () => {
    const planted = Object.fromEntries(
      ["mounted", "variable", "annotation", "token", "named", "inUrl"].map((name) => [name, `planted-${name}-4711`]),
    );
    const metadata = { name: "leaky", namespace: "shop", annotations: { note: planted.annotation } };
    const containers = [{ name: "app", image: "images.test/app", env: [{ name: "DSN", value: planted.variable }] }];
    const spec = { nodeName: "n1", containers, volumes: [{ name: "given", secret: { secretName: "leaky" } }] };
    const { user } = JSON.parse(readFileSync(api.kubeconfig, "utf8")).users[0];
    const key = user["client-key"] ? readFileSync(user["client-key"], "utf8") : atob(user["client-key-data"]);
    const words = `no uplink; password=${planted.named} at https://me:${planted.inUrl}@registry.test`;
    const seen = [planted.mounted, planted.variable, planted.token].flatMap((one) => [one, btoa(`me:${one}`)]);
    await succeed("apply", "--until", "deploy-node-daemons");
    world.crash("migrate-clean-sdn@n2", words);
    // A node that fails its checks is found before any is touched.
    expect(await attempt("apply")).toMatchObject({ status: 1, stderr: expect.not.stringContaining("is down") });
    expect((await json("status")).network).toBe("up");
    world.crash("migrate-clean-sdn@n2", undefined);
    await succeed("apply", "--until", "clean-nodes");
    world.crash("ovnkube-node@n3", words);
    const pods = await api.list("/api/v1/namespaces/ovn-kubernetes/pods?fieldSelector=spec.nodeName=n3");
    for (const { metadata } of pods) await api.remove({ apiVersion: "v1", kind: "Pod", metadata });
    await api.create({ apiVersion: "v1", kind: "Secret", metadata, stringData: { anything: planted.mounted } });
    world.crash("undefined@n1", `bye ${planted.mounted}`);
    await api.create({ apiVersion: "v1", kind: "Pod", metadata, spec });
    const involvedObject = { kind: "Pod", name: "leaky", namespace: "shop" };
    const message = `probe failed with ${planted.mounted}`;
    await api.create({ apiVersion: "v1", kind: "Event", metadata, type: "Warning", involvedObject, message });
    expect(await attempt("apply")).toMatchObject({ status: 1, stderr: expect.stringMatching(ALARM) });

    const proxy = await startProxy(api);
    onTestFinished(() => proxy.stop());
    const config = JSON.parse(readFileSync(proxy.kubeconfig, "utf8"));
    config.users.push({ name: "other", user: { token: planted.token } });
    writeFileSync(proxy.kubeconfig, JSON.stringify(config));
    proxy.judge = ({ url }) =>
      url.includes("/log?")
        ? { status: 200, body: [words, key, ...(url.includes("leaky") ? seen : [])].join("\n") }
        : undefined;
    const before = ourWrites().length;
    const bundle = async (options, ...args) => {
      const { status, stdout, stderr } = await migrate(["support", "--out", "case.tar.gz", ...args], options);
      expect(status, stderr).toBe(0);
      expect(stdout).toMatch(LEADS_WITH_ALARM);
      const files = await unpack(join(cwd, "case.tar.gz"));
      expect(files["summary.txt"]).toMatch(/Step await-network .* is failed[\s\S]*Node n3: step await-network failed/);
      expect(Object.keys(files)).toEqual(expect.arrayContaining(["plan.json", "journal.json"]));
      expect(Object.keys(files).filter((name) => /backup|records|snapshot/.test(name))).toEqual([]);
      expect(leaks(files, [...Object.values(planted), key.split("\n")[2]])).toEqual([]);
      return files;
    };

    const whole = await bundle(where(proxy.kubeconfig), "--plan", "empty");
    expect(whole["logs/shop_leaky_app.previous.log"]).toContain("no uplink");
    expect(whole["cluster/events.json"]).toContain("probe failed with [redacted]");
    expect(JSON.parse(whole["cluster/pods.json"])[0]).toMatchObject({ node: "n3" });

    const { judge } = proxy;
    proxy.judge = (call) => (call.url.includes("/shop/secrets/") ? { status: 403 } : judge(call));
    const cautious = await bundle(where(proxy.kubeconfig));
    expect(cautious["summary.txt"]).toContain("shop/leaky: its Secrets cannot be read");

    proxy.judge = () => "drop";
    expect((await bundle(where(proxy.kubeconfig)))["summary.txt"]).toContain("from the plan folder alone");
    expect([ourWrites().length, existsSync(join(cwd, "empty"))]).toEqual([before, false]);
  });
});
