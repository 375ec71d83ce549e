import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { canonicalJson } from "../../../src/model/json.ts";
import { parsePlan } from "../../../src/plan/load.ts";
import { an, firewall, having, planOf, sample } from "../preflight/clusters.ts";

const plan = planOf(sample);

describe("the id", () => {
  test("the order of objects and of their keys changes nothing in the plan", () => {
    const sortedKeys = JSON.parse(canonicalJson(sample));
    const orders = fc.shuffledSubarray(sortedKeys, { minLength: sample.length });

    fc.assert(
      fc.property(orders, (objects) => {
        expect(planOf(objects)).toEqual(plan);
      }),
      { seed: 7, numRuns: 10 },
    );
  });

  const newWorker = [
    an("Node", "worker-3", {
      metadata: { labels: { "node-role.kubernetes.io/worker": "" } },
      status: { addresses: [{ type: "InternalIP", address: "192.0.2.24" }] },
    }),
    an("HostSubnet", "worker-3", { host: "worker-3", hostIP: "192.0.2.24", subnet: "10.130.2.0/23" }),
  ];
  const churned = sample.map((object) =>
    object.kind === "Pod" ? { ...object, metadata: { ...object.metadata, name: `${object.metadata.name}x` } } : object,
  );

  test.each([
    ["pods that were replaced", churned, {}],
    [
      "a workload that scaled to zero",
      sample.filter(({ kind, metadata }) => kind !== "Pod" || metadata.namespace !== "payments"),
      {},
    ],
    ["a new worker", having(sample, ...newWorker), {}],
    ["naming the strategy that was chosen", sample, { strategy: "offline" }],
    ["spelling out a default", sample, { operator: { relaxWebhooks: true } }],
  ])("does not move with %s", (_what, objects, settings) => {
    expect(planOf(objects, settings).id).toBe(plan.id);
  });

  test.each([
    ["a new firewall", having(sample, firewall("shop", "Deny 203.0.113.0/24")), {}],
    ["a setting", sample, { mtu: 1300 }],
    ["a waiver", sample, { accept: { DRAIN_BLOCKED: "Known." } }],
    ["the strategy", sample, { strategy: "export" }],
  ])("moves with %s", (_what, objects, settings) => {
    expect(planOf(objects, settings).id).not.toBe(plan.id);
  });
});

describe("a saved plan", () => {
  const after = (edit) => {
    const copy = structuredClone(plan);
    edit(copy);
    return () => parsePlan(JSON.stringify(copy), "plan.json");
  };

  test("loads however it is formatted", () => {
    expect(parsePlan(`\ufeff${canonicalJson(plan)}`, "plan.json")).toEqual(plan);
  });

  test.each([
    ["a changed object", (copy) => Object.assign(copy.changes[0].object.metadata, { name: "other" })],
    ["a changed reason", (copy) => Object.assign(copy.changes[0], { reason: "Harmless." })],
    ["a removed finding", (copy) => copy.findings.shift()],
    ["a lowered severity", (copy) => Object.assign(copy.findings[0], { severity: "info" })],
    ["an added waiver", (copy) => Object.assign(copy.settings.accept, { POOL_PAUSED: "Fine." })],
    ["another cluster", (copy) => Object.assign(copy.cluster, { id: "other" })],
    ["a calmer step", (copy) => Object.assign(copy.steps[0], { impact: "" })],
    ["another id", (copy) => Object.assign(copy, { id: "0".repeat(64) })],
    ["a lost part", (copy) => delete copy.changes],
  ])("is refused with %s", (_what, edit) => {
    expect(after(edit)).toThrow(expect.objectContaining({ code: "PLAN_EDITED", exit: 3 }));
  });

  test("from a newer release, or cut short, is unreadable", () => {
    expect(after((copy) => copy.formatVersion++)).toThrow(expect.objectContaining({ code: "FORMAT_TOO_NEW", exit: 2 }));
    expect(() => parsePlan(JSON.stringify(plan).slice(0, -9), "plan.json")).toThrow(
      expect.objectContaining({ code: "PLAN_UNREADABLE", exit: 2 }),
    );
  });
});
