import { describe, expect, test } from "vitest";
import { OUTLINERS } from "../../../src/cutover/strategies.ts";
import { settingsSchema } from "../../../src/model/settings.ts";
import { makePlan } from "../../../src/plan/make.ts";
import { PREFLIGHT_CODES } from "../../../src/preflight/codes.ts";
import { readSnapshot } from "../../../src/snapshot/index.ts";
import { lacks, shared } from "../../support/tiers.ts";
import { codesOf, having, MULTITENANT, plain, planOf, sample } from "./clusters.ts";

function expectHealthy(plan) {
  expect(codesOf(plan, "blocker")).toEqual([]);
  expect(plan.findings.filter(({ severity }) => severity === "warning").length).toBeLessThanOrEqual(8);
}

async function planOfShared(path, settings = {}) {
  return makePlan(await readSnapshot([shared(path)]), settingsSchema.parse(settings), OUTLINERS);
}

describe("an ordinary healthy cluster gets no blocker and at most 8 warnings", () => {
  test.each([
    ["a plain one", plain],
    ["a multitenant one", having(plain, MULTITENANT)],
    ["the sample", sample],
  ])("%s", (_which, objects) => expectHealthy(planOf(objects)));

  test.skipIf(lacks({ shared: true })).each(["offline", "live"])(
    "the one that the real operator ran, %s",
    async (strategy) => {
      expectHealthy(await planOfShared("operator-recordings/cluster.yaml", { strategy }));
    },
  );
});

describe.skipIf(lacks({ shared: true }))("preflight on other people's files", () => {
  test.each([
    ["sdn-recordings/multitenant/cluster.yaml", []],
    ["sdn-recordings/networkpolicy/cluster.yaml", []],
    ["sdn-recordings/egress/cluster.yaml", []],
    ["sdn-recordings/subnet/cluster.yaml", ["EXTERNAL_VXLAN_PEER"]],
    ["ovn-recordings/central/cluster.yaml", ["ALREADY_ON_OVN"]],
    ["field-files/must-gather-4.8", ["INPUT_INCOMPLETE", "RELEASE_UNSUPPORTED"]],
    ["field-files/hostsubnet/f5-legacy-v1.yaml", ["EXTERNAL_VXLAN_PEER", "INPUT_INCOMPLETE"]],
    ["field-files/hostsubnet/f5-with-subnet.yaml", ["EXTERNAL_VXLAN_PEER", "INPUT_INCOMPLETE"]],
    ["field-files/hostsubnet/insights-worker-b.json", ["INPUT_INCOMPLETE"]],
  ])("%s is blocked for %j", async (path, blockers) => {
    expect(codesOf(await planOfShared(path), "blocker").filter((code) => code in PREFLIGHT_CODES)).toEqual(blockers);
  });
});
