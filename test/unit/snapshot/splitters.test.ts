import fc from "fast-check";
import { dump, load } from "js-yaml";
import { expect, test } from "vitest";
import { formatIp } from "../../../src/model/addresses.ts";
import { UserError } from "../../../src/model/errors.ts";
import { blockYamlAsJson } from "../../../src/snapshot/text/block-yaml.ts";
import { readText } from "../../../src/snapshot/text/read.ts";
import { YamlParser } from "../../../src/snapshot/text/yaml-parser.ts";

const RUNS = { seed: 8, numRuns: Number(process.env.PROPERTY_RUNS ?? 400) };

/** Text that looks like the structure around it. */
const word = fc.constantFrom(
  ...["a", "b c", "items", "kind", "items:", "- ", "-", "---", "...", "\n", "\n\n", "\r\n", " ", "  ", "\t", "é", "😀"],
  ...['"', "'", "\\", "{", "}", "[", "]", ",", ":", ": ", "#", " #", "&a", "*a", "|", ">", "$ oc", "\n        }"],
  ...["0", "7", "-1", "1.5", "1.10", "0644", "1e3", "true", "null", "~", "no", "=", "long words that fold ".repeat(3)],
);
const text = fc.array(word, { maxLength: 4 }).map((words) => words.join(""));
const { value, map } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, text, fc.integer(), fc.boolean(), fc.constant(null)),
    fc.array(tie("value"), { maxLength: 3 }),
    tie("map"),
  ),
  map: fc.dictionary(text, tie("value"), { maxKeys: 3, noNullPrototype: true }),
}));
const item = fc.record({ kind: fc.constant("Thing"), spec: value, data: map }, { noNullPrototype: true });
const lists = fc.array(fc.array(item, { minLength: 1, maxLength: 4 }), { minLength: 1, maxLength: 3 });
const chunking = fc.array(fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 3000 })), {
  minLength: 1,
});
const yamlStyle = fc.record({
  indent: fc.constantFrom(2, 4),
  seqNoIndent: fc.boolean(),
  flowLevel: fc.constantFrom(-1, -1, 2, 3),
  lineWidth: fc.constantFrom(-1, 30),
});

/** What the reader reports of the text, when it arrives in chunks of these sizes. */
async function valuesOf(source: string, sizes: number[], endsMidLine = () => {}, itemAt = (_line) => {}) {
  async function* chunks() {
    const bytes = Buffer.from(source);
    for (let [at, turn] = [0, 0]; at < bytes.length; at += sizes[turn++ % sizes.length]) {
      yield bytes.subarray(at, at + sizes[turn % sizes.length]);
    }
  }
  const values = [];
  let items = [];
  const ignore = () => {};
  await readText("input", chunks(), {
    document: (piece) => values.push(piece.value),
    openList: () => (items = []),
    item: (piece) => {
      items.push(piece.value);
      itemAt(piece.line);
    },
    closeList: (list) => values.push(list ? { ...list, items } : items),
    row: (_, fields) => values.push(fields),
    none: ignore,
    exportFailed: ignore,
    endsMidLine,
  });
  return values;
}

/** The values, or the refusal with its place. Any other error is a fault of ours. */
function outcomeOf(source: string, sizes: number[]) {
  return valuesOf(source, sizes).catch((error) => {
    if (error instanceof UserError) return error.message;
    throw error;
  });
}

const edits = fc.array(fc.tuple(fc.nat(), fc.nat(2), fc.oneof(word, fc.constant(""))), { maxLength: 2 });

function damage(whole: string, changes): string {
  let source = whole;
  for (const [place, removed, added] of changes) {
    const at = place % source.length;
    source = source.slice(0, at) + added + source.slice(at + removed);
  }
  // An edit may part a surrogate pair, which no file can hold.
  return Buffer.from(source).toString();
}

const listOf = (items: unknown[]) => ({ apiVersion: "v1", items, kind: "List" });

test("any chunking of JSON gives what JSON.parse gives", async () => {
  const layout = fc.record({ indent: fc.constantFrom(0, 1, 4, "\t"), end: fc.constantFrom("\n", "\r\n", "\n\n", "") });
  const property = fc.asyncProperty(lists, layout, chunking, async (contents, { indent, end }, sizes) => {
    const texts = contents.map((items) => JSON.stringify(listOf(items), null, indent).replaceAll("\n", end));
    expect(await valuesOf(texts.join(end), sizes)).toEqual(texts.map((source) => JSON.parse(source)));
  });
  await fc.assert(property, RUNS);
});

test("items of any size, with or without other scripts, are read whole and on their own lines", async () => {
  const filler = fc.record({ lines: fc.constantFrom(0, 3, 200, 4000), word: fc.constantFrom("a", "a", "é", "😀") });
  const fillers = fc.array(filler, { minLength: 1, maxLength: 12 });
  const layout = fc.constantFrom(0, 4);
  const property = fc.asyncProperty(fillers, layout, fc.constantFrom(70_000, 1 << 19), async (given, indent, size) => {
    const items = given.map(({ lines, word }) => ({ kind: "Thing", data: Array(lines).fill(word.repeat(30)) }));
    const texts = items.map((one) => JSON.stringify(one, null, indent));
    const starts = texts.map((_, index) => ["[", ...texts.slice(0, index)].join("\n").split("\n").length + 1);
    const lines = [];

    const [read] = await valuesOf(`[\n${texts.join(",\n")}\n]`, [size], undefined, (line) => lines.push(line));

    expect(JSON.stringify(read)).toBe(JSON.stringify(items));
    expect(lines).toEqual(starts);
  });
  await fc.assert(property, { ...RUNS, numRuns: RUNS.numRuns / 10 });
});

const jsonList = fc
  .tuple(fc.array(item, { minLength: 1, maxLength: 4 }), fc.constantFrom(0, 1, 4))
  .map(([items, indent]) => JSON.stringify(listOf(items), null, indent));

test("a damaged JSON list is refused or read as JSON.parse reads it, however it is chunked", async () => {
  const property = fc.asyncProperty(jsonList, edits, chunking, async (whole, changes, sizes) => {
    // Damage to the first bytes makes it another kind of text.
    const start = whole.indexOf(":");
    const source = `${whole.slice(0, start)}${damage(whole.slice(start, -1), changes)}}`;
    const outcome = await outcomeOf(source, sizes);

    expect(outcome).toEqual(await outcomeOf(source, [source.length * 4]));
    if (typeof outcome !== "string") expect(outcome).toEqual([JSON.parse(source)]);
  });
  await fc.assert(property, RUNS);
});

test("a JSON list that is cut anywhere is refused as cut short", async () => {
  const property = fc.asyncProperty(jsonList, fc.nat(), chunking, async (whole, place, sizes) => {
    const cut = whole.slice(0, 1 + (place % (whole.length - 1)));
    await expect(valuesOf(cut, sizes)).rejects.toMatchObject({ code: "INPUT_TRUNCATED" });
  });
  await fc.assert(property, RUNS);
});

test("any chunking of YAML gives what the library gives", async () => {
  const layout = fc.record({ between: fc.constantFrom("", "---\n"), end: fc.constantFrom("\n", "\r\n") });
  const property = fc.asyncProperty(
    lists,
    yamlStyle,
    layout,
    chunking,
    async (contents, style, { between, end }, sizes) => {
      const texts = contents.map((items) => dump(listOf(items), style).replaceAll("\n", end));
      expect(await valuesOf(texts.join(between), sizes)).toEqual(texts.map((source) => load(source)));
    },
  );
  await fc.assert(property, RUNS);
});

test("the shortcut for block YAML agrees with the library, on valid and on damaged text, or gives up", () => {
  let taken = 0;
  const property = fc.property(map, yamlStyle, edits, fc.boolean(), (fields, style, changes, crlf) => {
    let source = damage(dump(fields, { ...style, flowLevel: -1 }), changes);
    if (crlf) source = source.replace(/\r?\n/g, "\r\n");
    const json = blockYamlAsJson(source);
    if (json === undefined) return;
    taken++;
    expect(JSON.parse(json)).toEqual(new YamlParser().parseFully(source, { file: "input" }, true));
  });
  fc.assert(property, { ...RUNS, numRuns: 20 * RUNS.numRuns });
  expect(taken).toBeGreaterThan(RUNS.numRuns);
});

const address = fc.nat(2 ** 31).map(formatIp);
const hostSubnet = fc.record({
  host: fc.stringMatching(/^[a-z][a-z0-9.-]{0,9}[a-z]$/),
  hostIP: address,
  subnet: address.map((ip) => `${ip}/23`),
  egressCIDRs: fc.array(
    address.map((ip) => `${ip}/24`),
    { maxLength: 2 },
  ),
  egressIPs: fc.array(address, { maxLength: 3 }),
});
const table = fc
  .tuple(fc.array(hostSubnet), fc.constantFrom(" ", "     ", "\t", " \t "), fc.boolean())
  .map(([rows, space, old]) => {
    const cell = (all: string[]) => (old ? `[${all.join(", ")}]` : all.length ? JSON.stringify(all) : "");
    const [header, ...lines] = [
      ["NAME", "HOST", "HOST IP", "SUBNET", "EGRESS CIDRS", "EGRESS IPS"],
      ...rows.map((r) => [r.host, r.host, r.hostIP, r.subnet, cell(r.egressCIDRs), cell(r.egressIPs)]),
    ].map((cells) => `${cells.join(space)}\n`);
    return { header, body: lines.join(""), rows: rows.map((r) => ({ ...r, metadata: { name: r.host } })) };
  });

test("any chunking and spacing of a table gives its rows", async () => {
  const property = fc.asyncProperty(table, chunking, async ({ header, body, rows }, sizes) => {
    expect(await valuesOf(header + body, sizes)).toEqual(rows);
  });
  await fc.assert(property, RUNS);
});

test("a table that is cut within a row is refused or doubted, unless the row is whole", async () => {
  const property = fc.asyncProperty(table, fc.nat(), chunking, async ({ header, body, rows }, place, sizes) => {
    let doubted = false;
    const source = header + body.slice(0, place % (body.length + 1));
    const read = await valuesOf(source, sizes, () => (doubted = true)).catch((error) => {
      expect(error.code).toBe("INPUT_MALFORMED");
      return [];
    });
    if (!doubted) expect(read).toEqual(rows.slice(0, read.length));
  });
  await fc.assert(property, RUNS);
});

test("a damaged table is refused or keeps every row that is not made a comment, however it is chunked", async () => {
  const property = fc.asyncProperty(table, edits, chunking, async ({ header, body, rows }, changes, sizes) => {
    fc.pre(rows.length > 0);
    const source = header + damage(body, changes);
    const outcome = await outcomeOf(source, sizes);

    expect(outcome).toEqual(await outcomeOf(source, [source.length * 4]));
    if (typeof outcome !== "string" && !/[#$]/.test(source)) {
      expect(outcome.filter((row) => row.hostIP).length).toBe(rows.length);
    }
  });
  await fc.assert(property, RUNS);
});
