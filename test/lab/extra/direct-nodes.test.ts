import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { nodeState } from "../../support/direct/node-state.ts";
import { lacks } from "../../support/tiers.ts";
import { ADDRESS } from "../support/layout.ts";
import { startLab } from "../support/start.ts";
import { eventually, expectTenantsServed } from "../support/tenants.ts";

const ADMIN_RULE = "OPENSHIFT-ADMIN-OUTPUT-RULES -d 198.51.100.99/32 -j DROP";
const OWN_ROUTE = `198.18.0.0/15 via ${ADDRESS.ext}`;

describe.skipIf(lacks({ tier: "lab" }))("the direct strategy, where a DaemonSet runs Open vSwitch", () => {
  let lab, cwd, before;
  const run = (...args) => lab.migrate([...args, "--yes"], { cwd });
  const succeed = (...args) => lab.succeed([...args, "--yes"], { cwd });

  beforeAll(async () => {
    lab = await startLab({ openvswitch: "pod", uplink: "nic" });
    cwd = lab.scratch();
    await lab.on(
      "n2",
      `iptables -A ${ADMIN_RULE}; ip route add ${OWN_ROUTE}; ip address add 192.168.126.42/24 dev eth0`,
    );
    before = await nodeState(lab);
  });
  afterAll(() => lab?.down());

  test("an administrator's rule that OVN would drop stops the first step on the nodes", async () => {
    await succeed("plan", "--strategy", "direct", "--config", lab.config);
    const { status, stderr } = await run("apply", "--no-verify");
    expect(status).toBe(1);
    expect(stderr).toMatch(/OVN cannot start on n2\./);
    expect(stderr).toContain(ADMIN_RULE);
    await succeed("rollback", "--no-verify");
  });

  test("ovs-node takes over, and the node's own addresses and routes follow it to the bridge", async () => {
    await succeed("plan", "--strategy", "direct", "--config", lab.configWith({ direct: { dropAdminRules: true } }));
    await succeed("apply", "--no-verify");
    await expectTenantsServed(lab, "geneve");
    await lab.pod("ovn-kubernetes/ovs-node@n2");
    expect((await nodeState(lab)).n2).toEqual(
      expect.arrayContaining([`route ${OWN_ROUTE} dev br-ex`, "address br-ex 192.168.126.42/24"]),
    );
  });

  test("rollback gives back the old Open vSwitch, the addresses, the routes and the rule", async () => {
    await succeed("rollback", "--no-verify");
    await expectTenantsServed(lab, "vxlan");
    await eventually(() => nodeState(lab)).toEqual(before);
  });
});
