import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { connect } from "../../../src/kube/cluster.ts";
import { waitUntil } from "../../../src/kube/wait.ts";
import { KINDS } from "../../../src/model/kinds.ts";
import { identity } from "../../../src/model/objects/meta.ts";
import { startApiServer } from "../../support/apiserver.ts";
import { startProxy } from "../../support/proxy.ts";
import { lacks } from "../../support/tiers.ts";
import { waitFor } from "../../support/wait.ts";

describe.skipIf(lacks({ tier: "api" }))("the API client", () => {
  let api;
  let proxy;
  let cluster;
  const configMap = (name) => identity(KINDS.ConfigMap, name, "default");

  beforeAll(async () => {
    api = await startApiServer({ users: ["nobody"] });
    proxy = await startProxy(api);
    cluster = await connect({ kubeconfig: proxy.kubeconfig });
    for (const name of "abcde") await api.create(configMap(name));
  });
  beforeEach(() => {
    proxy.judge = () => undefined;
  });
  afterAll(async () => {
    await proxy?.stop();
    await api?.stop();
  });

  test.each(["create", "apply"])("%s keeps a NetworkPolicy's `from`", async (verb) => {
    const ingress = [{ from: [{ podSelector: {} }] }];
    const policy = { ...identity(KINDS.NetworkPolicy, verb, "default"), spec: { podSelector: {}, ingress } };
    await (await connect({ kubeconfig: api.kubeconfig }))[verb](policy);

    expect((await api.get(await api.pathOf(policy))).spec.ingress).toEqual(ingress);
  });

  test("a misspelt field is refused, not dropped", async () => {
    await expect(cluster.create({ ...configMap("typo"), dta: {} })).rejects.toMatchObject({ status: 400 });
  });

  test("a list starts again when its token expires", async () => {
    let continued = 0;
    proxy.judge = ({ url }) => (url.includes("continue=") && ++continued === 2 ? { status: 410 } : undefined);
    const pages = [];
    for await (const { first, items } of cluster.pages(KINDS.ConfigMap, { namespace: "default" }, 2)) {
      pages.push(`${first ? "^" : ""}${items.map(({ metadata }) => metadata.name).join("")}`);
    }
    expect(pages).toEqual(["^ab", "cd", "^ab", "cd", "e"]);
  });

  test("Retry-After is honoured", async () => {
    const times = [];
    proxy.judge = () =>
      times.push(performance.now()) === 1 ? { status: 429, headers: { "retry-after": "1" } } : undefined;

    expect(await cluster.get(KINDS.ConfigMap, "a", "default")).toMatchObject({ kind: "ConfigMap" });
    expect(times[1] - times[0]).toBeGreaterThan(950);
  });

  test("with a deadline, resets, 401s and 5xx are ridden out; without one they are an error", async () => {
    const faults = () => ["drop", { status: 401 }, { status: 503 }, { status: 500 }];
    let left = faults();
    proxy.judge = () => left.shift();
    await expect(cluster.get(KINDS.ConfigMap, "a", "default")).rejects.toMatchObject({ status: 503 });

    left = faults();
    const patient = cluster.with({ deadline: Date.now() + 60_000 });
    expect(await patient.get(KINDS.ConfigMap, "a", "default")).toMatchObject({ kind: "ConfigMap" });
  });

  test("a missing permission is one clear error", async () => {
    const nobody = await connect({ kubeconfig: api.kubeconfigOf("nobody") });
    await expect(nobody.list(KINDS.Node)).rejects.toMatchObject({ code: "API_FORBIDDEN", exit: 2 });
  });

  test("a wait lists once, follows a watch, and lists again when the watch drops", async () => {
    const requests = [];
    proxy.judge = ({ url }) => void requests.push(url.includes("watch=true") ? "watch" : "list");
    let seen = [];
    const waiting = waitUntil(cluster, "two more", async (view) => {
      seen = (await view.list(KINDS.ConfigMap, { namespace: "default" })).map(({ metadata }) => metadata.name);
      return seen.includes("late") || "not yet";
    });
    await waitFor("the watch", () => requests.includes("watch"));
    await api.create(configMap("early"));
    await waitFor("the first event", () => seen.includes("early"));
    expect(requests).toEqual(["list", "watch"]);

    proxy.cutConnections();
    await api.create(configMap("late"));
    await waiting;
    expect(requests.slice(2)).toContain("list");
  });

  test("a wait that runs out says what was missing", async () => {
    const waiting = waitUntil(cluster, "a miracle", async () => "still none", { seconds: 0.1 });
    await expect(waiting).rejects.toMatchObject({ code: "WAIT_TIMED_OUT", detail: "still none", exit: 1 });
  });
});
