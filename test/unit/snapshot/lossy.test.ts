import { describe, expect, test } from "vitest";
import { readSnapshot, snapshotOf } from "../../../src/snapshot/index.ts";
import * as t from "./support.ts";
import { CLUSTER, codes, json, listOf, ofKind, read, refusal, without, yaml } from "./support.ts";

const changed = (object, metadata: object, fields = {}) => ({
  ...object,
  ...fields,
  metadata: { ...object.metadata, ...metadata },
});

describe("tables", () => {
  const header = "NAME   HOST   HOST IP    SUBNET          EGRESS CIDRS      EGRESS IPS";

  test.each([
    ["none", "", {}],
    ["3.11's empty lists", "[]   []", {}],
    ["a manual address alone", '                  ["10.0.0.9"]', { egressIPs: ["10.0.0.9"] }],
    ["a range alone", '["10.0.0.0/24"]', { egressCIDRs: ["10.0.0.0/24"] }],
    [
      "both, after tabs",
      '\t["10.0.0.0/24"]\t["10.0.0.8","10.0.0.9"]',
      { egressCIDRs: ["10.0.0.0/24"], egressIPs: ["10.0.0.8", "10.0.0.9"] },
    ],
    ["3.11's unquoted lists", "[]   [10.0.0.8, 10.0.0.9]", { egressIPs: ["10.0.0.8", "10.0.0.9"] }],
  ])("a HostSubnet's egress settings: %s", async (_, lists, expected) => {
    const { objects } = await read(
      `$ oc get hostsubnet\n${header}\na      a      10.0.0.1   10.128.0.0/23   ${lists}\n`,
    );
    const { apiVersion, kind, metadata, ...fields } = objects.HostSubnet[0];
    expect(fields).toEqual({ host: "a", hostIP: "10.0.0.1", subnet: "10.128.0.0/23", ...expected });
  });

  test("two tables in one paste say that multicast is unknown", async () => {
    const snapshot = await read(`${header}
hostsubnet.network.openshift.io/a a 10.0.0.1 10.128.0.0/23

NAME      NETID   EGRESS IPS
default   0
shop      77      ["10.0.0.9"]
`);
    expect(snapshot.listed).toEqual(["HostSubnet", "NetNamespace"]);
    expect(snapshot.objects.NetNamespace[1]).toMatchObject({ netname: "shop", netid: 77, egressIPs: ["10.0.0.9"] });
    expect(snapshot.findings.map(({ message }) => message).join()).toMatch(/multicast/);
  });

  test("a table adds nothing to the objects themselves, unless it disagrees", async () => {
    const objects = json(listOf(ofKind("NetNamespace")));
    expect(codes(await read(objects, "NAME NETID EGRESS IPS\ndefault 0\n"))).toEqual([]);
    expect(codes(await read(objects, "NAME NETID EGRESS IPS\ndefault 5\n"))).toEqual(["INPUT_CONFLICT"]);
    expect(codes(await read(objects, "NAME NETID EGRESS IPS\ntenant-00005 1005\n"))).toEqual(["INPUT_CONFLICT"]);
  });

  test.each([
    ["a gap", "NAME NETID EGRESS IPS\na 1\n...\nb 2\n", 3],
    ["a wrapped row", 'NAME NETID EGRESS IPS\na 1 ["10.0.0.1",\n"10.0.0.2"]\n', 2],
    ["a list wrapped to its own line", 'NAME NETID EGRESS IPS\na 1\n["10.0.0.2"]\n', 3],
    ["a shortened list", "NAME NETID EGRESS IPS\na 1 [10.0.0.1 + 3 more...]\n", 2],
    ["a header lost to grep", '$ oc get netnamespace | grep 10\nshop   77   ["10.0.0.9"]\n', 2],
    ["a table of another kind", "NAME   READY   STATUS\nweb    1/1     Running\n", 1],
    ["a row that lost a column", `${header}\na 10.0.0.1 10.128.0.0/23\n`, 2],
  ])("names the line of %s", async (_, text, line) => {
    expect((await refusal(read(text))).message).toContain(`export, line ${line}:`);
  });
});

describe("partial sets", () => {
  const isPlatform = ({ metadata }) => !`${metadata.namespace}/${metadata.name}`.includes("tenant-");
  const listedIn = async (objects, ...more: string[]) => (await read(t.tarOf(t.gatherOf(objects)), ...more)).listed;

  test("a default must-gather does not list what lives in namespaces", async () => {
    const listed = await listedIn(without("NetNamespace").filter(isPlatform));
    expect(listed).toEqual(expect.arrayContaining(["ClusterNetwork", "HostSubnet", "Node"]));
    expect(listed).not.toContain("Namespace");
    expect(listed).not.toContain("Service");
  });

  test("the operator's own NetNamespaces are not taken for all of them", async () => {
    const objects = CLUSTER.filter(isPlatform).filter((o) => o.kind !== "NetNamespace" || o.netname !== "default");
    expect(await listedIn(objects)).not.toContain("NetNamespace");
  });

  test("NetNamespaces exported beside a gather show the namespaces that it lacks", async () => {
    const some = without("NetNamespace").filter((o) => isPlatform(o) || json(o.metadata).includes("tenant-00001"));
    const listed = await listedIn(some, json(listOf(ofKind("NetNamespace"))));
    expect(listed).toContain("NetNamespace");
    expect(listed).not.toContain("Pod");
  });

  test("an Insights archive gives its cluster-wide objects, and only samples of pods", async () => {
    const bare = ({ apiVersion, kind, ...rest }) => json(rest, 0);
    const snapshot = await readSnapshot([
      t.folderOf({
        "config/id": "5d1c7a52",
        "config/network.json": bare(ofKind("Network")[0]),
        "config/version.json": bare(ofKind("ClusterVersion")[0]),
        "config/node/master-0000.json": bare(ofKind("Node")[0]),
        "config/netnamespaces.json": json([{ name: "default", egressIPs: null, netID: 0 }]),
        "config/pod/tenant-00000/web.json": bare(ofKind("Pod")[0]),
        "config/pod/tenant-00000/api.json": json(ofKind("Pod")[1]),
        "cluster-scoped-resources/rbac.authorization.k8s.io/clusterroles/admin.json": json({
          metadata: { name: "admin" },
        }),
        "config/ingress.json": json({ metadata: { name: "cluster" }, spec: {} }),
        "config/configmaps/openshift-config/install/config": "apiVersion: v1\nmetadata:\n  name: prod\n",
        "events/shop.json": json({ items: [{ namespace: "shop", reason: "Failed" }] }),
      }),
    ]);
    expect(snapshot.listed).toEqual(["NetNamespace", "Node", "ConfigNetwork", "ClusterVersion"]);
    expect(codes(snapshot)).toEqual(expect.arrayContaining(["INPUT_PARTIAL", "INPUT_SUMMARY"]));
  });

  test("an empty typed list is known to be empty, and an empty List says nothing", async () => {
    expect((await read(yaml({ apiVersion: "v1", kind: "PodList", items: null }))).listed).toEqual(["Pod"]);
    expect((await read(yaml(listOf([])))).listed).toEqual([]);
  });
});

describe("one object twice", () => {
  const [shop] = ofKind("NetNamespace").slice(-1);
  const inBothOrders = (a: object, b: object) => {
    const [one, other] = [snapshotOf([a, b]), snapshotOf([b, a])];
    expect(one.objects).toEqual(other.objects);
    return one;
  };

  test("is one object, also where a copy lost its ids", () => {
    const snapshot = inBothOrders(shop, changed(shop, { uid: null, resourceVersion: null }));
    expect(snapshot.objects.NetNamespace).toEqual([shop]);
    expect(snapshot.findings).toEqual([]);
  });

  test("takes the newer version, with a warning that names the field", () => {
    const snapshot = inBothOrders(shop, changed(shop, { resourceVersion: "999999999" }, { netid: 5 }));
    expect(snapshot.objects.NetNamespace[0].netid).toBe(5);
    expect(snapshot.findings).toMatchObject([{ severity: "warning", details: [expect.stringContaining("in netid")] }]);
  });

  test("blocks where nothing says which is newer", () => {
    const { findings } = inBothOrders(shop, changed(shop, {}, { netid: 5 }));
    expect(findings).toMatchObject([{ code: "INPUT_CONFLICT", severity: "blocker" }]);
  });

  test("blocks on objects of two clusters", () => {
    const [network] = ofKind("ClusterNetwork");
    const [version] = ofKind("ClusterVersion");
    expect(codes(inBothOrders(network, changed(network, { uid: "other" })))).toEqual(["INPUT_MIXED_CLUSTERS"]);
    expect(codes(inBothOrders(version, { ...version, spec: { clusterID: "b" } }))).toEqual(["INPUT_MIXED_CLUSTERS"]);
  });
});

test.each(["x-ipv4-0000000001-x", "xxx.xxx.xxx.xxx", "10.x.x.4", "REDACTED"])("%s is redacted", (hostIP) => {
  const { findings } = snapshotOf([{ ...ofKind("HostSubnet")[0], hostIP }]);
  expect(findings).toMatchObject([{ code: "INPUT_REDACTED", objects: ["HostSubnet/master-0000"] }]);
});

describe("Templates", () => {
  const object = { ...ofKind("NetNamespace")[0], metadata: { name: `\${NAME}` }, netid: `\${{ID}}` };
  const template = (parameters: object[], metadata?: object) =>
    yaml({ apiVersion: "v1", kind: "Template", metadata, objects: [object], parameters });

  test("are processed with their defaults", async () => {
    const snapshot = await read(
      template([
        { name: "NAME", value: "shop" },
        { name: "ID", value: "7" },
      ]),
    );
    expect(snapshot.objects.NetNamespace).toMatchObject([{ metadata: { name: "shop" }, netid: 7 }]);
    expect(codes(snapshot)).toEqual(["INPUT_TEMPLATE"]);
  });

  test("block on a parameter without a value", async () => {
    const { findings } = await read(template([{ name: "NAME", value: "shop" }, { name: "ID" }]));
    expect(findings[0]).toMatchObject({ code: "INPUT_TEMPLATE_UNRESOLVED", details: [expect.stringMatching(/: ID /)] });
  });

  test("stay Templates where the cluster stores them", async () => {
    const snapshot = await read(template([], { name: "onboard", namespace: "openshift" }));
    expect(snapshot.listed).toEqual(["Template"]);
    expect(snapshot.embeddings).toEqual([{ object: "Template/openshift/onboard", kinds: ["NetNamespace"] }]);
  });
});
