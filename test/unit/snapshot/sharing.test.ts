import { expect, test } from "vitest";
import { settingsSchema } from "../../../src/model/settings.ts";
import { STRATEGIES } from "../../../src/model/strategies.ts";
import { makePlan } from "../../../src/plan/make.ts";
import { savePlan } from "../../../src/plan/save.ts";
import { writeReports } from "../../../src/report/index.ts";
import { snapshotOf } from "../../../src/snapshot/index.ts";
import { an, sample } from "../preflight/clusters.ts";
import { CLUSTER, folderOf } from "./support.ts";

const policy = (name, from, port) =>
  an("NetworkPolicy", `shop/${name}`, { spec: { podSelector: {}, ingress: [{ from: [from], ports: [{ port }] }] } });

test("equal rules are held once, and rules that differ in one place stay apart", () => {
  const web = { matchLabels: { app: "web" } };
  const written = [
    policy("a", { podSelector: web }, 80),
    policy("b", { namespaceSelector: web }, 80),
    policy("c", { podSelector: web }, 81),
    policy("d", { podSelector: { matchLabels: { app: "web", tier: "" } } }, 80),
    policy("e", { podSelector: web }, 80),
  ];

  const rules = snapshotOf(structuredClone(written)).objects.NetworkPolicy.map(({ spec }) => spec.ingress);

  expect(rules).toStrictEqual(written.map(({ spec }) => spec.ingress));
  expect(rules[4]).toBe(rules[0]);
});

test.each(STRATEGIES)("to make and save a plan for %s changes no object of the snapshot", async (strategy) => {
  for (const objects of [sample, CLUSTER]) {
    const snapshot = snapshotOf(objects);
    const before = JSON.stringify(snapshot);

    const plan = makePlan(snapshot, settingsSchema.parse({ strategy }));
    await savePlan(folderOf({}), { plan, snapshot }, writeReports);

    expect(JSON.stringify(snapshot)).toBe(before);
  }
});
