import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { extract } from "tar";
import { describe, expect, onTestFinished, test } from "vitest";
import { REDACTED, redact, redactor } from "../../../src/model/redact.ts";
import { writeArchive } from "../../../src/support/archive.ts";
import { scrubber } from "../../../src/support/scrub.ts";
import { migrate } from "../../support/cli.ts";
import { leaks, unpack } from "../../support/night.ts";
import { CHECKOUT } from "../../support/tiers.ts";

const SECRET = "tr0ub4dor-and-3";

function scratch() {
  const folder = mkdtempSync(join(tmpdir(), "bundle-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

describe("redaction", () => {
  test.each([
    `password=${SECRET}`,
    `DB_PASSWORD: ${SECRET}`,
    `{"accessToken":"${SECRET}","user":"me"}`,
    JSON.stringify(JSON.stringify({ client_secret: `a ${SECRET}` })),
    `Authorization: Basic ${btoa(`me:${SECRET}`)}`,
    `sent Bearer ${SECRET} to the server`,
    `dial postgres://me:${SECRET}@db:5432/shop`,
    `oc login --token ${SECRET}`,
    `sha256~${SECRET}`,
    `-----BEGIN RSA PRIVATE KEY-----\n${SECRET}\n`,
    `${btoa(SECRET)}\n-----END PRIVATE KEY-----`,
    `config ${btoa(`user: me\npassword: ${SECRET}`)}`,
  ])("knows a credential by its form in %j", (text) => {
    expect(leaks({ text }, [SECRET])).not.toEqual([]);
    expect(leaks({ text: redact(text) }, [SECRET])).toEqual([]);
  });

  const pem = (body) => `-----BEGIN PRIVATE KEY-----\n${body}\n-----END PRIVATE KEY-----\n`;
  test.each([
    [pem("another-key"), pem(SECRET)],
    [pem("another-key"), `${btoa(SECRET)}\n-----END PRIVATE KEY-----`],
    ["password", `password=${SECRET}`],
    ["postgres://", `postgres://me:${SECRET}@db/shop`],
  ])("the known value %j does not hide the form of the credential in %j", (known, text) => {
    expect(leaks({ text: redactor([known])(text) }, [SECRET])).toEqual([]);
  });

  test.each([SECRET, `${SECRET}\n`, `user = me\npassword = "${SECRET}"`, `postgres://me:${SECRET}@db/shop`])(
    "takes out the value that is known as %j, wherever it stands",
    (known) => {
      const text = ["", "x", "xy"]
        .flatMap((lead) => [`${lead}${SECRET}!`, `/a/${btoa(`${lead}${SECRET}!`)}`])
        .join(" ");
      expect(leaks({ text: redactor([known])(text) }, [SECRET])).toEqual([]);
    },
  );

  test.each([
    'MountVolume.SetUp failed for volume "ovn-cert" : secret "ovn-cert" not found',
    "quay.io/openshift-release-dev/ocp-v4.0-art-dev@sha256:3f1c9a0be47d52c86e0a7b19d4f3c2e58a6b7d90c1e2f3a4b5c6d7e8f9a0b1c2",
    "NetworkTypeMigrationTargetCNIAvailable is False on ip-10-0-141-7.eu-west-1.compute.internal",
    'Get "https://api-int.example.com:6443/api/v1/nodes/n3": dial tcp 192.0.2.10:6443: i/o timeout',
  ])("leaves what a reader needs: %s", (text) => expect(redact(text)).toBe(text));

  test("a document keeps the network's fields, and loses what users write freely", () => {
    const kept = { name: "OPENSHIFT_HA_NETWORK_INTERFACE", value: "br-ex" };
    const document = {
      metadata: { annotations: { note: SECRET, "k8s.ovn.org/multicast-enabled": "true" } },
      objects: [{ kind: "Secret", stringData: { anything: SECRET } }],
      parameters: [{ name: "DSN", value: SECRET }],
      containers: [{ env: [kept, { name: "DSN", value: SECRET }], args: [SECRET] }],
      token: SECRET,
    };
    const scrubbed = scrubber(redact)(document);

    expect(JSON.stringify(scrubbed)).not.toContain(SECRET);
    expect(scrubbed).toMatchObject({
      metadata: { annotations: { note: REDACTED, "k8s.ovn.org/multicast-enabled": "true" } },
      containers: [{ env: [kept, { name: "DSN" }] }],
    });
  });
});

test("the archive is private, and keeps long names and empty files", async () => {
  const file = join(scratch(), "case.tar.gz");
  const files = { [`logs/${"n".repeat(200)}.log`]: "ü\n", empty: "", block: "x".repeat(512) };
  await writeArchive(file, new Map(Object.entries(files).map(([name, text]) => [`top/${name}`, text])));

  expect(await unpack(file)).toEqual(files);
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

describe("with no cluster", () => {
  test("a folder of the first release gives a bundle, even with its plan damaged", async () => {
    const cwd = scratch();
    await extract({ file: join(CHECKOUT, "test/fixtures/saved/a189287/direct-half-run.tar.gz"), cwd });
    const plan = JSON.parse(readFileSync(join(cwd, "migration-plan/plan.json"), "utf8"));
    const bundle = async () => {
      const { stdout, stderr, status } = await migrate(["support", "-o", "json"], { cwd });
      expect(status, stderr).toBe(0);
      return unpack(join(cwd, JSON.parse(stdout).file));
    };

    const files = await bundle();
    expect(Object.keys(files).sort()).toEqual(["journal.json", "plan.json", "status.json", "summary.txt"]);
    expect(JSON.parse(files["plan.json"])).toEqual(plan);
    expect(files["summary.txt"]).toMatch(/plan folder alone[\s\S]*Step [a-z-]+ \(/);

    writeFileSync(join(cwd, "migration-plan/plan.json"), "{");
    expect((await bundle())["summary.txt"]).toMatch(/Step [a-z-]+ \([\s\S]*plan.json is damaged/);
  });

  test("and no folder, there is nothing to collect", async () => {
    const { status, stderr } = await migrate(["support"], { cwd: scratch() });
    expect({ status, stderr }).toMatchObject({ status: 2, stderr: expect.stringContaining("--plan") });
  });
});
