import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { dump } from "js-yaml";
import { describe, expect, test } from "vitest";
import { groupBy } from "../../../src/model/collections.ts";
import { readSnapshot, snapshotOf, writeSnapshot } from "../../../src/snapshot/index.ts";
import * as t from "./support.ts";
import { CLUSTER, codes, json, listOf, read, yaml } from "./support.ts";

const clean = snapshotOf(CLUSTER);
const [asJson, asYaml] = [json(listOf(CLUSTER)), yaml(listOf(CLUSTER))];
const byKind = [...groupBy(CLUSTER, ({ apiVersion, kind }) => apiVersion + kind).values()];
const typedLists = byKind.map((items) => ({
  kind: `${items[0].kind}List`,
  apiVersion: items[0].apiVersion,
  items: items.map(({ apiVersion, kind, ...rest }) => rest),
}));
const gather = t.gatherOf(CLUSTER);
const utf16 = (text: string) => Buffer.from(text, "utf16le");
const reversed = (value: unknown) =>
  JSON.parse(JSON.stringify(value), (_, inner) =>
    inner?.constructor === Object ? Object.fromEntries(Object.entries(inner).reverse()) : inner,
  );

function withAnchors(): string {
  const seen = new Map();
  const shared = JSON.parse(asJson, (key, value) => {
    if (key !== "ports" && key !== "labels") return value;
    if (!seen.has(json(value))) seen.set(json(value), value);
    return seen.get(json(value));
  });
  const text = dump(shared);
  expect(text).toContain("*ref_");
  return text;
}

function expectClean(snapshot: typeof clean, findings: string[] = []) {
  // As text, since a plan's id must not depend on the order of keys either.
  expect(JSON.stringify(snapshot.objects) === JSON.stringify(clean.objects)).toBe(true);
  expect(snapshot.listed).toEqual(clean.listed);
  expect(codes(snapshot)).toEqual(findings);
}

test.each<[string, () => string | Buffer]>([
  ["a JSON List", () => asJson],
  ["JSON on one line", () => JSON.stringify(listOf(CLUSTER))],
  ["JSON indented with tabs", () => json(listOf(CLUSTER), "\t")],
  ["a JSON array", () => json(CLUSTER)],
  ["one JSON object to a line", () => CLUSTER.map((object) => json(object, 0)).join("")],
  ["JSON with keys and objects reversed", () => json(reversed(listOf(CLUSTER.toReversed())))],
  ["Lists in a List", () => json(listOf(byKind.map(listOf)))],
  ["typed lists whose items have no kind", () => typedLists.map((list) => json(list)).join("")],
  ["typed lists with their kind last", () => typedLists.map((list) => yaml(reversed(list))).join("---\n")],
  ["a YAML List", () => asYaml],
  ["YAML with indented lists", () => dump(listOf(CLUSTER), { noRefs: true, indent: 4 })],
  ["YAML with flow collections", () => dump(listOf(CLUSTER), { noRefs: true, flowLevel: 3 })],
  ["YAML all in flow style", () => dump(listOf(CLUSTER), { noRefs: true, flowLevel: 0 })],
  ["YAML with anchors shared between items", withAnchors],
  ["YAML pasted with a margin", () => asYaml.replace(/^(?=.)/gm, "    ")],
  ["YAML with comments and blank lines", () => asYaml.replaceAll("\n- ", "\n\n# next\n- ")],
  ["a YAML sequence", () => yaml(CLUSTER)],
  ["YAML documents", () => `%YAML 1.2\n---\n${CLUSTER.map(yaml).join("...\n--- # next\n")}---\n`],
  ["YAML Lists appended", () => byKind.map((items) => yaml(listOf(items))).join("")],
  ["YAML objects appended", () => CLUSTER.map(yaml).join("")],
  ["JSON and YAML appended", () => byKind.map((items, index) => (index % 2 ? json : yaml)(listOf(items))).join("")],
  ["the same export twice", () => asYaml + asJson],
  ["UTF-8 with a byte order mark", () => `\ufeff${asJson}`],
  ["appended files that each have a mark", () => byKind.map((items) => `\ufeff${yaml(listOf(items))}`).join("")],
  ["PowerShell's UTF-16", () => utf16(`\ufeff${asYaml.replaceAll("\n", "\r\n")}`)],
  ["big-endian UTF-16 without a mark", () => utf16(asJson).swap16()],
  ["CRLF", () => asJson.replaceAll("\n", "\r\n")],
  ["carriage returns alone", () => asYaml.replaceAll("\n", "\r")],
  ["gzip", () => gzipSync(asYaml)],
  ["gzip files appended", () => Buffer.concat(byKind.map((items) => gzipSync(json(listOf(items)))))],
  ["a gather as tar", () => t.tarOf(gather)],
  ["a gather as tar.gz", () => gzipSync(t.tarOf(gather))],
  ["a gather as zip", () => t.zipOf(gather)],
  ["a tar.gz in a zip in a tar", () => t.tarOf({ "a.zip": t.zipOf({ "b.tgz": gzipSync(t.tarOf(gather)) }) })],
])("reads %s as the clean export", async (_, content) => {
  expectClean(await read(content()));
});

test.each([
  "$ oc get all -A -o yaml",
  "[root@bastion ~]# oc get all -A -o yaml",
  "[kni@provisioner cluster-a]$ oc get all -o json",
  "ops@jump:~/export$ kubectl get all -A -o json",
  "ops@laptop export % oc get all",
  "sh-4.4# oc get all",
  "bash$ oc get all",
  "\u001b[01;32mops@jump\u001b[00m:~$ oc get all",
  "PS C:\\Users\\ops> oc get all -A -o yaml",
  "+ oc get all -A -o yaml",
  "oc get all -A -o yaml",
  "Warning: apps.openshift.io/v1 DeploymentConfig is deprecated in v4.14+, unavailable in v4.10000+",
  "W0305 09:14:27.123456   4242 warnings.go:70] v1 Endpoints is deprecated: use EndpointSlice",
  "I0305 09:14:27.123456   4242 request.go:665] Waited for 1.1s due to client-side throttling",
  "```",
])("skips the line %s above, between and below data", async (line) => {
  const [few, rest] = [listOf(CLUSTER.slice(0, 9)), listOf(CLUSTER.slice(9, 20))];
  const snapshot = await read([line, yaml(few), line, json(rest), line].join("\n"));
  expect(snapshot.objects).toEqual(snapshotOf(CLUSTER.slice(0, 20)).objects);
  expect(snapshot.findings).toEqual([]);
});

test("learns from a pasted command that a kind is empty, and reports a command that failed", async () => {
  const snapshot = await read(`$ oc get egressnetworkpolicies -A
No resources found
$ oc get networkpolicy
No resources found in shop namespace.
$ oc get pods -A
Error from server (Forbidden): pods is forbidden
`);
  expect(snapshot.listed).toEqual(["EgressNetworkPolicy"]);
  expect(snapshot.findings).toMatchObject([
    { code: "INPUT_EXPORT_FAILED", details: [expect.stringMatching(/line 6/)] },
  ]);
});

describe("folders", () => {
  test("reads files of any name, and lists those without objects", async () => {
    const files = {
      "monitoring/config/pod/export.txt": asYaml,
      "README.md": "# Notes\nSee the ticket.\n",
      "b.png": Buffer.alloc(99),
    };
    const snapshot = await readSnapshot([t.folderOf(files)]);
    expectClean(snapshot, ["INPUT_SKIPPED"]);
    expect(snapshot.findings[0].details[0]).toMatch(/README.md, .*b.png/);
  });

  test("never opens the logs and Secrets of a gather, but reads namespaces with such names", async () => {
    const unreadable = "apiVersion: v1\nkind: {{{\n";
    const named = ["secrets", "logs", "monitoring"].map((name) => ({
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name },
    }));
    const snapshot = await readSnapshot([
      t.folderOf({
        ...t.gatherOf(named),
        "g/namespaces/shop/core/secrets.yaml": unreadable,
        "g/namespaces/shop/core/secrets/token.yaml": unreadable,
        "g/namespaces/shop/pods/web/web/web/logs/current.log": unreadable,
        "g/host_service_logs/masters/kubelet_service.log": unreadable,
        "g/static-pods/kube-apiserver/termination.log.gz": unreadable,
      }),
    ]);
    expect(snapshot.objects.Namespace.map(({ metadata }) => metadata.name)).toEqual(["logs", "monitoring", "secrets"]);
  });

  test("leaves out a plan inside the folder, and reads a named plan's snapshot alone", async () => {
    const manifest = yaml({ apiVersion: "v1", kind: "Namespace", metadata: { name: "planned" } });
    const folder = t.folderOf({ "all.json": asJson, "plan/plan.json": "{}", "plan/manifests/a.yaml": manifest });
    await writeSnapshot(join(folder, "plan/snapshot.json"), clean);
    expectClean(await readSnapshot([folder]));
    expectClean(await readSnapshot([join(folder, "plan")]));
  });
});

describe("a saved snapshot", () => {
  const save = async (snapshot: typeof clean) => {
    const path = join(t.folderOf({}), "snapshot.json");
    await writeSnapshot(path, snapshot);
    return path;
  };

  test("comes back as it was, with its findings, origin and the kinds that are unknown", async () => {
    const partial = await read(t.tarOf(t.gatherOf(CLUSTER.slice(0, 26).filter(({ kind }) => kind !== "NetNamespace"))));
    expect(codes(partial)).toContain("INPUT_PARTIAL");
    const path = await save(partial);
    expect(await readSnapshot([path])).toEqual(partial);
    expect(await read(yaml(reversed(JSON.parse(readFileSync(path, "utf8")))))).toEqual(partial);
  });

  test("of a newer release is refused before its objects are looked at", async () => {
    const text = readFileSync(await save(clean), "utf8");
    const newer = text.replace('"formatVersion":1', '"formatVersion":2').replace('"netid":0', '"netid":{}');
    expect((await t.refusal(read(newer))).code).toBe("FORMAT_TOO_NEW");
  });
});
