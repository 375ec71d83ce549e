import { afterAll, beforeAll, expect, test } from "vitest";
import { manageLab } from "../support/operator/lab.ts";
import { workloadsReady } from "./support/cluster.ts";
import { NODES } from "./support/layout.ts";
import { startLab } from "./support/start.ts";
import { expectTenantsServed } from "./support/tenants.ts";

/** Takes one cluster to OVN; each test starts where the one before it ended. `uplink` is the device after `ahead`. */
export function testOperatorRun({ strategy, ahead, uplink }) {
  let lab, world, cwd;
  const succeed = async (...args) => JSON.parse((await lab.succeed([...args, "--yes", "-o", "json"], { cwd })).stdout);

  beforeAll(async () => {
    lab = await startLab({ mode: "networkpolicy", uplink: "nic", openvswitch: "host" });
    world = await manageLab(lab, strategy);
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

  test("after the steps that can be run ahead, VXLAN still serves the tenants", async () => {
    // The stand-ins pass no packet to each other, so the nodes move together.
    const config = lab.configWith({
      operator: { maxUnavailable: { worker: "100%" }, operatorDeadlineMinutes: 4, nodeDeadlineMinutes: 4 },
    });
    await succeed("plan", "--strategy", strategy, "--config", config);
    const { ran } = await succeed("apply", "--until", ahead);

    expect(ran).toEqual(expect.arrayContaining(["check-underlay", "baseline"]));
    for (const node of NODES) expect(await lab.on(node, "ip route show default")).toContain(`dev ${uplink}`);
    await expectTenantsServed(lab, "vxlan");
  });

  test("after the rest, Geneve does, and the probes pass", async () => {
    const { ran, phase } = await succeed("apply");

    expect([phase, ran.at(-1)]).toEqual(["applied", "verify"]);
    expect(world.reboots.map(({ node }) => node).sort()).toEqual(NODES.flatMap((node) => [node, node]));
    await expectTenantsServed(lab, "geneve");
  });

  test("finalize removes the SDN, and the traffic stays", async () => {
    await succeed("finalize");

    for (const path of ["/apis/network.openshift.io/v1/hostsubnets", "/api/v1/namespaces/openshift-sdn"]) {
      expect((await lab.api.request("GET", path)).status).toBe(404);
    }
    await expectTenantsServed(lab, "geneve");
  });
}
