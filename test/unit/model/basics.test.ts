import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { cidrOf, cidrsBetween, contains, formatCidr, parseCidr, subtract } from "../../../src/model/addresses.ts";
import { assertFormatVersion } from "../../../src/model/errors.ts";
import { atLeast } from "../../../src/model/facts.ts";
import { applyPatch } from "../../../src/model/patch.ts";
import { matches } from "../../../src/model/selectors.ts";
import { nearNames, printable, shellWord } from "../../../src/model/text.ts";
import { outputOf } from "../../support/cli.ts";

describe("addresses", () => {
  test.each([
    ["10.01.0.0/16", "10.1.0.0/16"],
    ["010.0.0.0/8", "10.0.0.0/8"],
    ["10.1.2.3/8", "10.0.0.0/8"],
    ["255.255.255.255/0", "0.0.0.0/0"],
    ["255.255.255.255/32", "255.255.255.255/32"],
  ])("%s reads as %s", (text, canonical) => {
    expect(formatCidr(parseCidr(text))).toBe(canonical);
  });

  test.each(["10.1/16", "10.0.0.0", "10.0.0.0/33", "256.0.0.0/8", "fd00::/48", ""])("%j is no IPv4 network", (text) => {
    expect(parseCidr(text)).toBeUndefined();
  });

  test.each([
    [0, 2 ** 32 - 1, ["0.0.0.0/0"]],
    [2 ** 31, 2 ** 32 - 1, ["128.0.0.0/1"]],
    [1, 6, ["0.0.0.1/32", "0.0.0.2/31", "0.0.0.4/31", "0.0.0.6/32"]],
    [5, 4, []],
    // A policy's ports are cut up in the same way, and a file can hold any number.
    [-1e300, 3, ["0.0.0.0/30"]],
  ])("the addresses from %d to %d are %j", (first, last, networks) => {
    expect(cidrsBetween(first, last).map(formatCidr)).toEqual(networks);
  });

  test("a range is cut into networks without a gap, of which none could be larger", () => {
    const address = fc.integer({ min: 0, max: 2 ** 32 - 1 });
    const property = fc.property(address, address, (a, b) => {
      const [first, last] = [Math.min(a, b), Math.max(a, b)];
      const networks = cidrsBetween(first, last);
      const doubled = networks.filter(({ prefix }) => prefix > 0).map((one) => cidrOf(one.first, one.prefix - 1));

      expect([...networks.map((one) => one.first), last + 1]).toEqual([first, ...networks.map((one) => one.last + 1)]);
      expect(doubled.filter((one) => one.first >= first && one.last <= last)).toEqual([]);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test("a network less a hole holds exactly the addresses outside the hole", () => {
    const address = fc.integer({ min: 0, max: 2 ** 32 - 1 });
    const prefix = fc.integer({ min: 0, max: 32 });
    const property = fc.property(address, prefix, prefix, address, (inside, outer, inner, other) => {
      const [network, hole] = [cidrOf(inside, outer), cidrOf(inside, inner)];
      for (const probe of [other, hole.first - 1, hole.first, hole.last, hole.last + 1]) {
        const holders = subtract(network, hole).filter((part) => contains(part, probe));
        expect(holders).toHaveLength(contains(network, probe) && !contains(hole, probe) ? 1 : 0);
      }
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

test.each([
  { operator: "In", values: ["a"], labels: { key: "a" }, expected: true },
  { operator: "In", values: ["a"], labels: {}, expected: false },
  { operator: "NotIn", values: ["a"], labels: {}, expected: true },
  { operator: "NotIn", values: ["a"], labels: { key: "a" }, expected: false },
  { operator: "Exists", labels: { key: "" }, expected: true },
  { operator: "DoesNotExist", labels: undefined, expected: true },
])("a selector with $operator on $labels gives $expected", ({ labels, expected, ...requirement }) => {
  expect(matches({ matchExpressions: [{ key: "key", ...requirement }] }, labels)).toBe(expected);
});

test("a label called constructor exists only where it is set", () => {
  expect(matches({ matchExpressions: [{ key: "constructor", operator: "Exists" }] }, {})).toBe(false);
});

test("a patch merges containers and variables by name, and replaces other lists", () => {
  const env = [
    { name: "KEEP", value: "1" },
    { name: "NIC", value: "eth0" },
  ];
  const base = { drop: 1, containers: [{ name: "a", env, args: ["x", "y"] }, { name: "b" }] };
  const patch = { drop: null, containers: [{ name: "a", env: [{ name: "NIC", value: "br-ex" }], args: ["z"] }] };

  expect(applyPatch(base, patch)).toEqual({
    containers: [{ name: "a", env: [env[0], { name: "NIC", value: "br-ex" }], args: ["z"] }, { name: "b" }],
  });
  expect(env[1].value).toBe("eth0");
});

test.each([
  ["4.16.0", "4.16", true],
  ["4.9.59", "4.10", false],
  ["4.15.30", "4.15.31", false],
  ["4.16.0-0.okd-2024", "4.15.31", true],
  ["v1.29.3+abc", "1.21", true],
])("%s is at least %s: %s", (version, floor, expected) => {
  expect(atLeast(version, floor)).toBe(expected);
});

test.each([
  [{ formatVersion: 2 }, "FORMAT_TOO_NEW"],
  [{ formatVersion: "1" }, "FORMAT_UNKNOWN"],
  [null, "FORMAT_UNKNOWN"],
])("the document %j is refused as %s", (document, code) => {
  expect(() => assertFormatVersion("file", document, 1)).toThrow(expect.objectContaining({ code }));
});

describe("text", () => {
  test("control characters cannot reach a terminal", () => {
    expect(printable("a\u001b[2J\r\u009b\u202eb\n")).toBe("a\\u001b[2J\\u000d\\u009b\\u202eb\n");
  });

  test("a word stays one word in a shell", async () => {
    const word = "a b'; $(echo no) `x` \\ \"";
    expect(await outputOf(["sh", "-c", `printf %s ${shellWord(word)}`])).toBe(word);
  });

  test("near names come nearest first", () => {
    expect(nearNames("bakup", ["verify", "backups", "backup"])).toEqual(["backup", "backups"]);
    expect(nearNames("wbe", ["database-0", "web-5d4f9-x7k2p"])).toEqual(["web-5d4f9-x7k2p"]);
  });
});
