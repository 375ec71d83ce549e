import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { flowsFileLines } from "../../../src/model/observations.ts";
import { timeIn } from "../../../src/snapshot/flows/cells.ts";
import { readFlows } from "../../../src/snapshot/flows/read.ts";
import { ENCODINGS } from "../../support/encodings.ts";
import { fileWith, textOf } from "./support.ts";

async function read(content) {
  const rows = [];
  const { periods, blindSpots } = await readFlows(fileWith(content), (row) => rows.push(row));
  return { rows, flows: rows.map(textOf), periods, blindSpots };
}

const [HEAD, A, B] = [
  "source,destination,protocol,port",
  "pod:a/web,service:b/db,TCP,8080",
  "node:n1,203.0.113.9,UDP,53",
];
const CLEAN = `${HEAD}\n${A}\n${B}\n`;
const FLOWS = ["pod:a/web service:b/db 8080/TCP", "node:n1 203.0.113.9 53/UDP"];
const NOON = Date.parse("2026-03-02T12:00:00Z");

describe("a spreadsheet", () => {
  test.each([
    ...["\t", ";", " | ", ", ", "   "].map((delimiter) => [
      `${JSON.stringify(delimiter)} between cells`,
      CLEAN.replaceAll(",", delimiter),
    ]),
    ["quotes", CLEAN.replace(/[^,\n]+/g, '"$&"')],
    ["CR line ends and a fifth column", CLEAN.replaceAll("\n", ",note\r")],
    ["mixed line ends and no last one", `${HEAD}\r\n${A}\r${B}`],
    [
      "a title, empty rows and a sum",
      `Source, destination and port of "flows\n,,,\n${HEAD}\n\n${A}\n,,,\n# x\n${B}\nTotal,,,2\n`,
    ],
    [
      "other names in another order",
      "Proto;Src Port;Dst Port;TO;From\n6;1;8.080;service:b/db;pod:a/web\n17;2;53,0;203.0.113.9;node:n1\n",
    ],
    ["a note of two lines", `note,${HEAD}\n"one,\ntwo",${A}\n,${B}\n`],
    ["tickets in its first column", `ticket,${HEAD}\n#17,${A}\n#18,${B}\n`],
    ["a flow that is commented out", `${CLEAN}#${A}\n`],
    ["its header sorted down", `${A}\n${HEAD}\n${B}\n`],
    ["a second file appended", `${HEAD}\n${A}\nport,protocol,destination,source\n53,udp,203.0.113.9,node:n1\n`],
    ["gzip", gzipSync(CLEAN)],
    ...ENCODINGS.map(([name, encode]) => [name, encode(CLEAN)]),
  ])("with %s reads as a clean one", async (_, content) => {
    expect((await read(content)).flows).toEqual(FLOWS);
  });

  test("keeps count of lines across chunks and line ends", async () => {
    const { rows } = await read(`${HEAD}\r\n${`${A}\r\n`.repeat(10_000)}`);

    expect(rows.at(-1).line).toBe(10_001);
    expect(rows).toHaveLength(10_000);
  });

  test("goes on counting from its first quote, wherever a chunk ends", async () => {
    const many = `${A}\n`.repeat(10_000);
    const { flows, rows } = await read(`${HEAD},note\n${many}${B},"one,\ntwo"\n${many}`);

    expect(flows).toEqual([...Array(10_000).fill(FLOWS[0]), FLOWS[1], ...Array(10_000).fill(FLOWS[0])]);
    expect(rows.at(-1).line).toBe(20_003);
  });

  test.each([
    ["", "flows:1: this is not the header"],
    ["Flows\nsource,destination,port\n", "flows:2: the header has no column for protocol"],
    [`${HEAD}\n${A}\npod:a/web,node:n1,TCP\n`, "flows:3: a flow needs four columns"],
    [`${HEAD}\npod:a/web,node:n1,TCP,80-90\n`, 'flows:2: "80-90/TCP" is not a port'],
    [`${HEAD}\npod:a/web,node:n1,TCP,"22,443"\n`, 'flows:2: "22,443/TCP" is not a port'],
    [`${HEAD}\npod:a/web,node:n1,TPC,80\n`, 'flows:2: "80/TPC" is not a port'],
    [`${HEAD},note\n${A},"open\n${B},x\n`, "flows:2: a quote is not closed"],
    [`${HEAD},note\n${A},"open\n${B},shut"\n`, "flows:2: a quote is not closed"],
    ["PK\x03\x04", "save the sheet as CSV"],
    ['{"SrcAddr":"10.0.0.1"}\n{"SrcAddr":"10.', "flows:2: this record is cut off"],
    ['{"kind":"List"}', "neither NetObserv nor Hubble"],
    ["tcp 6 9 CLOSE src=10.0.0.1 dst=10.0.0.2\nsport=1 dport=2", "flows:1: this is not a whole entry"],
  ])("%j is refused", async (content, says) => {
    const error = await read(content).catch((thrown) => thrown);

    expect(error.exit).toBe(2);
    expect(`${error.message} ${error.fix}`).toContain(says);
  });

  test("brings back its period and its blind spots, even with no rows", async () => {
    const provenance = { periods: [{ from: NOON, to: NOON + 60_000 }], blindSpots: ["Node n2 dropped 5; see, too."] };

    expect(await read([...flowsFileLines({ ...provenance, flows: [] })].join(""))).toMatchObject(provenance);
  });

  test.each([
    "2026-03-02T13:00:00+01:00",
    "2026-03-02T17:30:00+0530",
    "2026-03-02 12:00:00",
    "2026/03/02 12:00",
    "02.03.2026 12:00",
    "2 Mar 2026 12:00:00",
    "2026-03-02 12:00:00.000 +0000 UTC",
    "46083.5",
    String(NOON),
    String(NOON / 1000),
  ])("the time %s is read", (text) => {
    expect(timeIn(text, undefined)).toBe(NOON);
  });

  test("a date whose order is in doubt is left out and pointed out, unless another shows the order", async () => {
    const doubtful = await read(`${HEAD},last seen\n${A},03/02/2026 12:00\n`);
    const shown = await read(`${HEAD},last seen\n${A},03/02/2026 12:00\n${B},03/14/2026 12:00\n`);

    expect(doubtful.rows[0].lastSeen).toBeUndefined();
    expect(doubtful.blindSpots.join()).toContain('"03/02/2026 12:00" on line 2');
    expect(shown.rows[0].lastSeen).toBe(NOON);
  });

  test("a count that is no whole number is 1, and the first is pointed out beside what the file leaves unsaid", async () => {
    const cells = ["1 200", "", "many", "1.2k"];
    const { rows, blindSpots } = await read(`${HEAD},count\n${cells.map((cell) => `${A},${cell}\n`).join("")}`);

    expect(rows.map(({ count }) => count)).toEqual([1200, 1, 1, 1]);
    expect(blindSpots.filter((text) => text.startsWith("Counts"))).toEqual([
      expect.stringContaining('"many" on line 4'),
    ]);
    expect(blindSpots.join()).toContain("does not say how it was recorded");
  });
});

describe("NetObserv", () => {
  const end = (side, Type, Name, more = {}) =>
    Object.fromEntries(
      Object.entries({ Type, Name, Namespace: "a", ...more }).map(([key, value]) => [`${side}K8S_${key}`, value]),
    );
  const job = { OwnerType: "Job", OwnerName: "nightly-29540160" };
  const base = {
    SrcAddr: "10.129.0.9",
    DstAddr: "172.30.0.9",
    Proto: 6,
    TimeFlowStartMs: NOON,
    TimeFlowEndMs: NOON + 5000,
  };
  const ask = {
    ...base,
    ...end("Src", "Pod", "run", job),
    ...end("Dst", "Service", "db"),
    SrcPort: 4000,
    DstPort: 80,
    Flags: 0x12,
  };
  const answer = {
    ...base,
    ...end("Dst", "Pod", "run", job),
    ...end("Src", "Service", "db"),
    SrcPort: 80,
    DstPort: 4000,
    Flags: ["ACK", "SYN_ACK"],
  };
  const records = [ask, answer, { ...base, Proto: 1, IcmpType: 8 }];
  const lines = records.map((record) => JSON.stringify(record));
  const values = records.map((record) => ["1", JSON.stringify({ ...record, SrcK8S_Namespace: undefined })]);
  const columns = Object.keys(ask);

  test.each([
    ["one record a line", lines.join("\n")],
    ["the capture of `oc netobserv`", `${lines.join(",\n")},\n`],
    ["an indented list", JSON.stringify(records, null, 2)],
    ["Loki's answer", JSON.stringify({ data: { result: [{ stream: { SrcK8S_Namespace: "a" }, values }] } })],
    [
      "the console's CSV",
      [
        [...columns, "DstK8S_OwnerType", "DstK8S_OwnerName"],
        ...records.map((record) =>
          [...columns, "DstK8S_OwnerType", "DstK8S_OwnerName"].map((name) =>
            [record[name] ?? "<nil>"].flat().join(" "),
          ),
        ),
      ].join("\n"),
    ],
  ])("%s gives the client, once, and its workload", async (_, content) => {
    const { rows, periods, blindSpots } = await read(content);

    const flow = { source: "pod:a/run", sourceAlias: "workload:a/nightly", destination: "service:a/db", port: 80 };
    expect(rows).toMatchObject([
      { ...flow, count: 1, sourcePort: undefined },
      { ...flow, count: 0 },
    ]);
    expect(periods).toEqual([{ from: NOON, to: NOON + 5000 }]);
    expect(blindSpots.join()).toContain("samples");
  });
});

test("Hubble's replies count for their client, and its drops do not count", async () => {
  const web = { namespace: "a", pod_name: "web-1", workloads: [{ name: "web", kind: "Deployment" }] };
  const time = "2026-03-02T12:00:00.123456789Z";
  const out = {
    time,
    verdict: "FORWARDED",
    IP: { source: "10.129.0.5", destination: "203.0.113.9" },
    source: web,
    destination: { identity: 2 },
  };
  const back = { ...out, IP: { source: "203.0.113.9", destination: "10.129.0.5" }, source: {}, destination: web };
  const records = [
    {
      flow: {
        ...out,
        l4: { TCP: { source_port: 40000, destination_port: 443, flags: { SYN: true } } },
        is_reply: false,
      },
    },
    { ...back, l4: { UDP: { source_port: 53, destination_port: 40000 } }, is_reply: true },
    { flow: { ...out, verdict: "DROPPED", l4: { TCP: { source_port: 40000, destination_port: 22 } } } },
    { lost_events: { num_events_lost: "3" } },
  ];

  const { rows, flows, blindSpots } = await read(records.map((record) => JSON.stringify(record)).join("\n"));

  expect(flows).toEqual(["pod:a/web-1 203.0.113.9 443/TCP", "pod:a/web-1 203.0.113.9 53/UDP"]);
  expect(rows[1]).toMatchObject({ sourceAlias: "workload:a/web", lastSeen: NOON + 123 });
  expect(blindSpots).toContain("Hubble reports that it lost events.");
});

test("conntrack gives what the client dialled, not the backend that answered", async () => {
  const { flows } = await read(`sh-4.4# conntrack -L
tcp      6 431999 ESTABLISHED src=10.129.0.5 dst=172.30.0.9 sport=40000 dport=80 src=10.130.0.5 dst=10.129.0.5 sport=8080 dport=40000 [ASSURED] mark=0 use=1
ipv4     2 udp      17 27 src=10.129.0.5 dst=203.0.113.9 sport=40001 dport=53 [UNREPLIED] src=203.0.113.9 dst=192.0.2.11 sport=53 dport=40001 mark=0 zone=0 use=2
icmp     1 29 src=192.0.2.11 dst=192.0.2.12 type=8 code=0 id=7 src=192.0.2.12 dst=192.0.2.11 type=0 code=0 id=7 mark=0 use=1
tcp      6 9 CLOSE src=::1 dst=::1 sport=40002 dport=80 src=::1 dst=::1 sport=80 dport=40002 mark=0 use=1
tcp      6 9 CLOSE src=127.0.0.1 dst=127.0.0.1 sport=40002 dport=80 src=127.0.0.1 dst=127.0.0.1 sport=80 dport=40002 mark=0 use=1
tcp,orig=(src=192.0.2.11,dst=10.130.0.5,sport=40003,dport=8080),reply=(src=10.130.0.5,dst=192.0.2.11,sport=8080,dport=40003)
conntrack v1.4.7 (conntrack-tools): 5 flow entries have been shown.
`);

  expect(flows).toEqual([
    "10.129.0.5 172.30.0.9 80/TCP",
    "10.129.0.5 203.0.113.9 53/UDP",
    "192.0.2.11 10.130.0.5 8080/TCP",
  ]);
});
