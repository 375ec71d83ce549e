import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { KIND_NAMES, KINDS } from "../../../src/model/kinds.ts";
import { readSnapshot } from "../../../src/snapshot/index.ts";
import { largeCluster } from "../../bench/cluster/generate.ts";
import { openCrds, resourceName } from "../../bench/cluster/serve.ts";
import { type ApiServer, startApiServer } from "../../support/apiserver.ts";
import { migrate, outputOf } from "../../support/cli.ts";
import { lacks, program } from "../../support/tiers.ts";

const RBAC = "rbac.authorization.k8s.io/v1";
const OBJECTS = [...largeCluster({ scale: 0 })];

describe.skipIf(lacks({ tier: "api", programs: ["kubectl"] }))("snapshot of a real API server", () => {
  let api: ApiServer;
  const path = (name: string) => join(api.folder, name);
  const snapshotAs = (user: string, out: string) =>
    migrate(["snapshot", "--kubeconfig", api.kubeconfigOf(user), "--out", path(out), "-o", "json"]);

  beforeAll(async () => {
    api = await startApiServer({ users: ["viewer", "nobody"] });
    await api.installCrds(openCrds(OBJECTS));
    const inDefault = (kind: string, name: string, data: object) => ({
      apiVersion: "v1",
      kind,
      metadata: { name, namespace: "default" },
      data,
    });
    await api.load([
      ...OBJECTS,
      inDefault("Secret", "token", { token: btoa("hunter2") }),
      // More than one page, with the one that matters on the last.
      ...Array.from({ length: 510 }, (_, index) => inDefault("ConfigMap", `filler-${index}`, { key: "hunter2" })),
      inDefault("ConfigMap", "onboarding", { "fence.yaml": "kind: EgressNetworkPolicy" }),
      {
        apiVersion: RBAC,
        kind: "ClusterRole",
        metadata: { name: "viewer" },
        rules: [{ apiGroups: [""], resources: ["nodes"], verbs: ["list"] }],
      },
      {
        apiVersion: RBAC,
        kind: "ClusterRoleBinding",
        metadata: { name: "viewer" },
        roleRef: { kind: "ClusterRole", name: "viewer" },
        subjects: [{ kind: "User", name: "viewer" }],
      },
    ]);
  });
  afterAll(() => api?.stop());

  test("equals kubectl's export, writes nothing to the cluster, and holds no credential", async () => {
    const writes = api.writes().length;
    const { status, stdout } = await snapshotAs("admin", "snapshot.json");
    expect(status).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({ objects: { Pod: 150, EgressIP: 0 }, forbidden: [] });
    expect(api.writes()).toHaveLength(writes);
    expect(readFileSync(path("snapshot.json"), "utf8")).not.toMatch(/hunter2|aHVudGVyMg/);

    const taken = await readSnapshot([path("snapshot.json")]);
    expect(taken.listed).toEqual(KIND_NAMES);
    expect(taken.embeddings).toEqual([{ object: "ConfigMap/default/onboarding", kinds: ["EgressNetworkPolicy"] }]);
    const kinds = KIND_NAMES.filter((kind) => taken.objects[kind].length > 0 || kind === "ConfigMap");
    const kubectl = [program("kubectl"), "--kubeconfig", api.kubeconfig, "--cache-dir", path("cache")];
    for (const format of ["json", "yaml"]) {
      const resources = kinds.map((kind) => resourceName(KINDS[kind])).join(",");
      const text = await outputOf([...kubectl, "get", resources, "-A", "-o", format, "--show-managed-fields"]);
      writeFileSync(path("export"), text);
      const { objects, embeddings, findings } = await readSnapshot([path("export")]);
      expect({ objects, embeddings, findings }).toEqual({
        objects: taken.objects,
        embeddings: taken.embeddings,
        findings: [],
      });
    }
  });

  test("gives the plan that the cluster itself gives, from standard input too", async () => {
    await snapshotAs("admin", "again.json");
    await migrate(["plan", "--kubeconfig", api.kubeconfig, "--out", path("live")]);
    await migrate(["plan", "--from", "-", "--out", path("piped")], { input: readFileSync(path("again.json")) });
    const [live, piped] = ["live", "piped"].map((out) => JSON.parse(readFileSync(path(`${out}/plan.json`), "utf8")));
    expect(live.changes.length).toBeGreaterThan(0);
    expect([piped.id, piped.findings]).toEqual([live.id, live.findings]);
  });

  test("leaves forbidden kinds unknown, and says which", async () => {
    const { status, stderr } = await snapshotAs("viewer", "viewer.json");
    expect([status, stderr]).toEqual([0, expect.stringContaining("may not list ClusterNetwork")]);
    expect((await readSnapshot([path("viewer.json")])).listed).toEqual(["Node"]);
  });

  test("is an error for an account that may list nothing, and leaves the old file", async () => {
    writeFileSync(path("old.json"), "old");
    const { status, stderr } = await snapshotAs("nobody", "old.json");
    expect([status, stderr]).toEqual([2, expect.stringContaining("forbids")]);
    expect(readFileSync(path("old.json"), "utf8")).toBe("old");
  });

  test("is an error when the server is down", async () => {
    await api.crash();
    const { status, stderr } = await snapshotAs("admin", "none.json");
    expect([status, stderr]).toEqual([2, expect.stringContaining("cannot be reached")]);
  });
});
