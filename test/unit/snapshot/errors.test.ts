import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { UserError } from "../../../src/model/errors.ts";
import { readSnapshot, snapshotOf } from "../../../src/snapshot/index.ts";
import * as t from "./support.ts";
import { CLUSTER, codes, json, listOf, ofKind, read, refusal, yaml } from "./support.ts";

const lineOf = (text: string, part: string) => text.slice(0, text.indexOf(part)).split("\n").length;

describe("an error names the place", () => {
  const policy = structuredClone(ofKind("NetworkPolicy")[2]);
  policy.spec.ingress[0].ports[0].protocol = "ICMP";
  const objects = [...CLUSTER.slice(0, 200), policy];

  test.each([
    ["a JSON List", json(listOf(objects))],
    ["a JSON object", json(policy)],
    ["a YAML List", yaml(listOf(objects))],
    ["YAML documents", objects.map(yaml).join("---\n")],
    ["YAML with CRLF, under a prompt", `$ oc get\n${yaml(listOf(objects))}`.replaceAll("\n", "\r\n")],
  ])("of a wrong field in %s", async (_, text) => {
    expect((await refusal(read(text))).message).toContain(
      `export, line ${lineOf(text, "ICMP")}: NetworkPolicy/tenant-00000/allow-team: spec.ingress[0].ports[0].protocol must be`,
    );
  });

  test.each([
    ["JSON without a comma", json(listOf(CLUSTER)).replace('"netid": 1003,', '"netid": 1003 hunter2'), "1003 h"],
    ["JSON with a bare word", json(listOf(CLUSTER)).replace('"netid": 1003', '"netid": hunter2'), ": hunter2"],
    ["JSON with an open string", json(listOf(CLUSTER)).replace('"netid": 1003', '"netid": "hunter2'), '"hunter2,'],
    ["YAML with a tab", yaml(listOf(CLUSTER)).replace("  netid: 1003", "\tnetid: hunter2"), "\tnetid"],
    ["YAML with a key twice", yaml(listOf(CLUSTER)).replace("netid: 1003", "netid: 1\n  netid: hunter2"), "netid: h"],
    ["YAML with no-break spaces", yaml(ofKind("NetworkPolicy")[0]).concat("\u00a0\u00a0egress: []\n"), "\u00a0"],
    ["a stray line", `${json(listOf([]))}hunter2 was here\n`, "hunter2"],
  ])("in %s, and does not quote the text", async (_, text, part) => {
    const { message } = await refusal(read(text));
    expect(message).toContain(`export, line ${lineOf(text, part)}:`);
    expect(message).not.toContain("hunter2");
  });

  test("inside an archive", async () => {
    const archive = gzipSync(t.tarOf({ "sdn/bad.yaml": "apiVersion: v1\nkind: Node\nmetadata: 5\n" }));
    expect((await refusal(read(archive))).message).toMatch(
      /export\/sdn\/bad.yaml, line 3: Node: metadata must be a map/,
    );
  });
});

test.each([
  ["an empty file", "", "INPUT_EMPTY"],
  ["only comments", "# nothing\n---\n", "INPUT_EMPTY"],
  ["a web page", "<html>\n", "INPUT_MALFORMED"],
  ["a binary file", Buffer.from([1, 2, 0, 0, 0, 3]), "INPUT_MALFORMED"],
  ["xz", Buffer.from("fd377a585a000004", "hex"), "INPUT_MALFORMED"],
  [
    "objects appended in an order that hides where each begins",
    "spec: {}\nkind: A\napiVersion: v1\nstatus: {}\nspec: {}\nkind: A\n",
    "INPUT_MALFORMED",
  ],
  ["other YAML", "replicas: 3\n", "INPUT_MALFORMED"],
  [
    "one page of a list",
    json({ apiVersion: "v1", kind: "PodList", metadata: { continue: "x" }, items: [] }),
    "INPUT_TRUNCATED",
  ],
  ["a gather with an empty file", t.tarOf({ "cluster-scoped-resources/core/nodes/a.yaml": "" }), "INPUT_TRUNCATED"],
])("refuses %s", async (_, content, code) => {
  expect((await refusal(read(content))).code).toBe(code);
});

test.each([
  ["network.openshift.io/v1", "egressnetworkpolicy"],
  ["network.openshift.io/v1", "EgressNetworkPolicies"],
  ["networking.k8s.io/v1", "EgressNetworkPolicy"],
  ["v1", "NetworkPolicy"],
  ["APPS/v1", "Deployment"],
])("does not pass over %s %s", async (apiVersion, kind) => {
  expect((await refusal(read(json({ apiVersion, kind, metadata: { name: "a" } })))).message).toMatch(/Is .* meant/);
});

test("passes over the kinds of other projects", () => {
  const types = [
    "projectcalico.org/v3 NetworkPolicy",
    "serving.knative.dev/v1 Service",
    "networking.k8s.io/v1 Ingress",
  ];
  const objects = types.map((type) => ({ apiVersion: type.split(" ")[0], kind: type.split(" ")[1], metadata: {} }));
  expect(snapshotOf(objects).listed).toEqual([]);
});

test("refuses a path that does not exist", async () => {
  expect((await refusal(readSnapshot(["/nonexistent/a.yaml"]))).message).toMatch(/^\/nonexistent\/a.yaml: cannot be/);
});

describe("truncation", () => {
  const few = CLUSTER.slice(0, 12);
  const files = { "a.yaml": yaml(listOf(few.slice(0, 6))), "b.json": json(listOf(few.slice(6))) };

  test.each<[string, string | Buffer]>([
    ["indented JSON", json(listOf(few)).trimEnd()],
    ["JSON on one line", JSON.stringify(listOf(few))],
    ["a JSON array", json(few).trimEnd()],
    ["UTF-16 JSON", Buffer.from(`\ufeff${json(listOf(few)).trimEnd()}`, "utf16le")],
    ["a YAML List", yaml({ apiVersion: "v1", items: few, kind: "List" }).trimEnd()],
    ["gzip", gzipSync(files["a.yaml"])],
    ["tar", t.tarOf(files)],
    ["tar.gz", gzipSync(t.tarOf(files))],
    ["zip", t.zipOf(files)],
  ])("of %s is an error wherever it falls", async (_, content) => {
    const bytes = Buffer.from(content);
    const last = bytes.length - 1;
    const blockEnds = fc.nat(last >> 9).map((block) => block * 512);
    const cuts = fc.oneof(fc.nat(last), fc.integer({ min: last - 30, max: last }), blockEnds);
    const refused = async (cut: number) => void (await refusal(read(bytes.subarray(0, cut))));
    await fc.assert(fc.asyncProperty(cuts, refused), { seed: 8, numRuns: 80 });
  });

  test("of YAML documents, which has no sure sign, is suspected in the middle of a line", async () => {
    expect(codes(await read(few.map(yaml).join("---\n").slice(0, -3)))).toEqual(["INPUT_MAYBE_TRUNCATED"]);
  });
});

describe("limits", () => {
  const head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, namespace: b}\n";
  const laughs = Array.from({ length: 12 }, (_, n) => `a${n}: &a${n} [${Array(9).fill(n ? `*a${n - 1}` : "x")}]`);
  const gzipped = (byte: number, mebibytes: number) =>
    Buffer.concat(Array(mebibytes / 4).fill(gzipSync(Buffer.alloc(4 << 20, byte))));
  const hugeLog = t.tarOf({ "a.log": "" }).subarray(0, 512);

  test.each<[string, () => string | Buffer]>([
    ["nested JSON", () => `{"kind":"List","items":[${"[".repeat(1e6)}`],
    ["nested JSON in an indented item", () => `{"items": [\n {\n  "x": ${"[".repeat(1e5)}${"]".repeat(1e5)}\n }\n]}`],
    ["nested YAML", () => `${head}x: ${"[".repeat(1e5)}\n`],
    ["aliases", () => head + laughs.join("\n")],
    [
      "aliases across items",
      () => `kind: List\nitems:\n${laughs.map((line) => `- {apiVersion: a, kind: B, ${line}}`).join("\n")}`,
    ],
    ["an alias to itself", () => `${head}x: &x [*x]\n`],
    ["a huge JSON string", () => `{"kind": "${"x".repeat(17 << 20)}"}`],
    ["a huge YAML string", () => `${head}x: ${"x".repeat(17 << 20)}\n`],
    ["too many JSON values", () => `{"x": [${"[],".repeat(1e6)}[]]}`],
    ["too many YAML values", () => `${head}x: [${"a,".repeat(2e6)}a]\n`],
    ["endless blank lines", () => gzipped(0x0a, 1024)],
    ["endless comments", () => Buffer.concat(Array(64).fill(gzipSync("# nothing\n".repeat(1 << 17))))],
    ["endless spaces in JSON", () => Buffer.concat([gzipSync('{"items": ['), gzipped(0x20, 1024)])],
    ["an archive that unpacks a thousandfold", () => Buffer.concat([gzipSync(hugeLog), gzipped(0, 1024)])],
    ["endless layers", () => Array.from({ length: 8 }).reduce((inner: Buffer) => gzipSync(inner), Buffer.from(head))],
  ])("refuses %s", async (_, content) => {
    expect((await refusal(read(content()))).code).toBe("INPUT_OVER_LIMIT");
  });

  test("accepts an object several times the size that etcd allows", async () => {
    const big = { ...ofKind("Node")[0], images: Array(100_000).fill({ name: "x".repeat(40) }) };
    for (const text of [json(listOf([big])), yaml(listOf([big]))])
      expect((await read(text)).objects.Node).toHaveLength(1);
  });
});

test("a wrong type anywhere in an object is read or refused, and never crashes", () => {
  const paths = (value: unknown): string[][] =>
    Object.entries(value).flatMap(([key, inner]) => [
      [key],
      ...(typeof inner === "object" ? paths(inner).map((path) => [key, ...path]) : []),
    ]);
  for (const original of new Map(CLUSTER.map((object) => [object.apiVersion + object.kind, object])).values()) {
    for (const path of paths(original)) {
      for (const wrong of [null, 1.5, "x", [null], [[]], { toString: 1 }]) {
        const object = structuredClone(original);
        path.slice(0, -1).reduce((parent, key) => parent[key], object)[path.at(-1)] = wrong;
        try {
          snapshotOf([object]);
        } catch (error) {
          expect(error, `${original.kind} ${path.join(".")}`).toBeInstanceOf(UserError);
        }
      }
    }
  }
});
