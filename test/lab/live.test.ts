import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { manageLab } from "../support/operator/lab.ts";
import { lacks } from "../support/tiers.ts";
import { workloadsReady } from "./support/cluster.ts";
import { NODES } from "./support/layout.ts";
import { startLab } from "./support/start.ts";
import { expectTenantsServed } from "./support/tenants.ts";

// One cluster goes to OVN; each test starts where the one before it ended.
describe.skipIf(lacks({ tier: "lab", shared: true }))("the live strategy, with real reboots and probes", () => {
  let lab, world, cwd;
  const succeed = async (...args) => JSON.parse((await lab.succeed([...args, "--yes", "-o", "json"], { cwd })).stdout);

  beforeAll(async () => {
    lab = await startLab({ mode: "networkpolicy", uplink: "nic", openvswitch: "host" });
    world = await manageLab(lab, "live");
    cwd = lab.scratch();
    await workloadsReady(lab.api);
  });
  afterAll(async () => {
    try {
      await world?.stop();
    } finally {
      await lab?.down();
    }
  });

  test("takes its baseline on VXLAN", async () => {
    // The stand-ins pass no packet to each other, so the nodes move together.
    const config = lab.configWith({
      operator: { maxUnavailable: { worker: "100%" }, operatorDeadlineMinutes: 4, nodeDeadlineMinutes: 4 },
    });
    await succeed("plan", "--strategy", "live", "--config", config);
    const { ran } = await succeed("apply", "--until", "baseline");

    expect(ran).toEqual(["backup", "check-underlay", "baseline"]);
    await expectTenantsServed(lab, "vxlan");
  });

  test("ends on Geneve, and the probes pass", async () => {
    const { ran, phase } = await succeed("apply");

    expect([phase, ran.at(-1)]).toEqual(["applied", "verify"]);
    expect(world.reboots.map(({ node }) => node).sort()).toEqual(NODES.flatMap((node) => [node, node]));
    await expectTenantsServed(lab, "geneve");
  });
});
