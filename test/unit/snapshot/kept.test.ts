import { describe, expect, test } from "vitest";
import { snapshotOf } from "../../../src/snapshot/index.ts";
import { CLUSTER, read } from "./support.ts";

const SECRET = "hunter2";
const object = (apiVersion: string, kind: string, fields = {}, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: { name: "a", namespace: "shop", ...metadata },
  ...fields,
});
const policy = (spec: object) => snapshotOf([object("networking.k8s.io/v1", "NetworkPolicy", { spec })]);

test("an absent selector in a peer stays apart from an empty one", () => {
  const from = [{ podSelector: {} }, { podSelector: null, namespaceSelector: { matchLabels: {} } }];
  expect(
    policy({ podSelector: null, ingress: [{ from }, { from: [] }], egress: [] }).objects.NetworkPolicy[0].spec,
  ).toEqual({
    podSelector: {},
    ingress: [{ from: [{ podSelector: {} }, { namespaceSelector: {} }] }, {}],
  });
});

test("unquoted YAML scalars keep their spelling where text is meant", async () => {
  const labels = "{version: 1.10, build: 0644, shard: 7, live: true, ready: True, mode: no, empty: null}";
  const { objects } = await read(`apiVersion: v1\nkind: Namespace\nmetadata:\n  name: 2024\n  labels: ${labels}\n`);
  expect(objects.Namespace[0].metadata.labels).toEqual({
    "kubernetes.io/metadata.name": "2024",
    ...{ version: "1.10", build: "0644", shard: "7", live: "true", ready: "True", mode: "no", empty: "" },
  });
});

test("objects sort by namespace, then by name", () => {
  const services = ["a-b/a", "a/z", "a/b"].map((path) => path.split("/"));
  const { objects } = snapshotOf(services.map(([namespace, name]) => object("v1", "Service", {}, { namespace, name })));
  expect(objects.Service.map(({ metadata }) => metadata.name)).toEqual(["b", "z", "a"]);
});

describe("credentials", () => {
  const env = [
    { name: "OPENSHIFT_HA_VIRTUAL_IPS", valueFrom: { configMapKeyRef: { name: "vips", key: "addresses" } } },
    { name: "OPENSHIFT_HA_NETWORK_INTERFACE", value: "eth0" },
    { name: "TOKEN", value: SECRET },
    { name: "PASSWORD", valueFrom: { configMapKeyRef: { name: "vips", key: "password" } } },
  ];
  const annotations = { "kubectl.kubernetes.io/last-applied-configuration": SECRET, "example.com/token": SECRET };
  const container = { name: "keepalived", env, livenessProbe: { exec: { command: ["pgrep"] } } };
  const spec = {
    strategy: { type: "Recreate", recreateParams: { pre: { execNewPod: { env: [{ name: "A", value: SECRET }] } } } },
    template: { metadata: { annotations }, spec: { containers: [container] } },
  };
  const secret = object("v1", "Secret", { stringData: { password: SECRET } });
  const snapshot = snapshotOf([
    ...CLUSTER,
    secret,
    object("apps.openshift.io/v1", "DeploymentConfig", { spec }, { annotations }),
    object("v1", "Pod", { spec: { containers: [{ name: "app", args: [`--password=${SECRET}`] }] } }),
    object("v1", "ConfigMap", { data: { addresses: "10.0.0.9", password: SECRET } }, { name: "vips" }),
    object("v1", "ConfigMap", { data: { addresses: SECRET } }),
    object("v1", "Template", { objects: [secret], parameters: [{ name: "PASSWORD", value: SECRET }] }),
    object("machineconfiguration.openshift.io/v1", "MachineConfig", {
      spec: { config: { storage: { files: [{ path: "/etc/a", contents: SECRET }] } } },
    }),
  ]);

  test("are not kept", () => {
    expect(JSON.stringify(CLUSTER)).toContain(SECRET);
    expect(JSON.stringify(snapshot)).not.toContain(SECRET);
  });

  test("ipfailover keeps the rest of its spec, and the keys that it reads", () => {
    const kept = snapshot.objects.DeploymentConfig[0].spec;
    expect(kept.template.spec.containers).toEqual([{ ...container, env: env.with(2, { name: "TOKEN" }) }]);
    expect(kept).toMatchObject({ strategy: { type: "Recreate" } });
    expect(snapshot.objects.ConfigMap.map(({ data }) => data)).toEqual([{ addresses: "10.0.0.9" }]);
  });

  test("what was kept is kept again", () => {
    expect(snapshotOf(Object.values(snapshot.objects).flat()).objects).toEqual(snapshot.objects);
  });
});

test.each([
  [
    "a policy's template",
    "Policy",
    { spec: { templates: [{ kind: "EgressNetworkPolicy" }] } },
    ["EgressNetworkPolicy"],
  ],
  ["YAML in a string", "ConfigMap", { data: { a: "apiVersion: v1\nkind: NetNamespace\n" } }, ["NetNamespace"]],
  ["JSON in a string", "ConfigMap", { data: { a: '{"kind":"HostSubnet"}' } }, ["HostSubnet"]],
  ["a script", "ConfigMap", { data: { a: "oc patch netnamespace shop --type=merge" } }, ["NetNamespace"]],
  ["a command", "Task", { spec: { command: ["oc", "get", "hostsubnets"] } }, ["HostSubnet"]],
  ["prose", "ConfigMap", { data: { a: "Ask for an EgressNetworkPolicy. clusterNetwork: 10.128.0.0/14" } }, undefined],
  ["a CRD", "CustomResourceDefinition", { spec: { names: { kind: "HostSubnet" } } }, undefined],
  ["an event", "Event", { involvedObject: { kind: "NetNamespace" } }, undefined],
  ["an owner", "Thing", { metadata: { name: "a", ownerReferences: [{ kind: "NetNamespace" }] } }, undefined],
  ["a Secret", "Secret", { stringData: { a: "kind: NetNamespace" } }, undefined],
])("the SDN kinds embedded in %s", (_, kind, fields, kinds) => {
  expect(snapshotOf([object("v1", kind, fields)]).embeddings[0]?.kinds).toEqual(kinds);
});
