import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { manageLab } from "../support/operator/lab.ts";
import { lacks } from "../support/tiers.ts";
import { workloadsReady } from "./support/cluster.ts";
import { EGRESS_IP, NODES, OUTSIDE, OUTSIDE_DENIED, OUTSIDE_PORT, VIP } from "./support/layout.ts";
import { startLab } from "./support/start.ts";

// One cluster goes to OVN; each test starts where the one before it ended.
describe.skipIf(lacks({ tier: "lab", shared: true }))("the offline strategy, with real reboots and packets", () => {
  let lab: Awaited<ReturnType<typeof startLab>>;
  let world: Awaited<ReturnType<typeof manageLab>>;
  let cwd: string;
  const eventually = (read) => expect.poll(read, { timeout: 120_000, interval: 500 });

  async function succeed(...args: string[]) {
    const { status, stdout, stderr } = await lab.migrate([...args, "--yes", "-o", "json"], { cwd });
    expect(status, `${stderr}\n${status ? await lab.diagnose() : ""}`).toBe(0);
    return JSON.parse(stdout);
  }

  async function expectServed(tunnel: string) {
    const across = async () => {
      const [from, to] = await Promise.all([lab.pod("shop/web@n1"), lab.pod("shop/web@n2")]);
      return (await lab.sourceSeen("shop/web@n1", `${to.status.podIP}:8080`)) === from.status.podIP;
    };
    expect(await lab.tunnelsDuring(() => eventually(across).toBe(true))).toEqual([tunnel]);
    await eventually(() => lab.sourceSeen("billing/api", `${OUTSIDE}:${OUTSIDE_PORT}`, 1)).toBe(EGRESS_IP);
    await eventually(() => lab.sourceSeen("shop/web@n2", `${OUTSIDE}:${OUTSIDE_PORT}`)).toBeDefined();
    expect(await lab.sourceSeen("shop/web@n2", `${OUTSIDE_DENIED}:${OUTSIDE_PORT}`, 1)).toBeUndefined();
    await eventually(() => lab.sourceSeen("ext", `${VIP}:80`, 1)).toBeDefined();
  }

  beforeAll(async () => {
    lab = await startLab({ mode: "networkpolicy", uplink: "nic", openvswitch: "host" });
    world = await manageLab(lab, "offline");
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

  test("after the rolling reboot, VXLAN still carries the traffic and the egress IP and the VIP work", async () => {
    const config = lab.configWith({
      operator: { maxUnavailable: { worker: "100%" }, operatorDeadlineMinutes: 4, nodeDeadlineMinutes: 4 },
    });
    await succeed("plan", "--strategy", "offline", "--config", config);
    await succeed("apply", "--until", "relax-webhooks");

    for (const node of NODES) expect(await lab.on(node, "ip route show default")).toContain("dev br-ex");
    await expectServed("vxlan");
  });

  test("after the outage, Geneve carries it, the probes pass, and the firewall, the egress IP and the VIP work", async () => {
    const { ran, phase } = await succeed("apply");

    expect([phase, ran.at(-1)]).toEqual(["applied", "verify"]);
    expect(world.reboots.map(({ node }) => node).sort()).toEqual(NODES.flatMap((node) => [node, node]));
    await expectServed("geneve");
  });

  test("finalize removes the SDN, and the traffic stays", async () => {
    await succeed("finalize");

    for (const path of ["/apis/network.openshift.io/v1/hostsubnets", "/api/v1/namespaces/openshift-sdn"]) {
      expect((await lab.api.request("GET", path)).status).toBe(404);
    }
    await expectServed("geneve");
  });
});
