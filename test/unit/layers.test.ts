import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { expect, test } from "vitest";
import { CHECKOUT } from "../support/tiers.ts";

const SOURCE = join(CHECKOUT, "src");

/** What each folder may import besides itself and model. */
const MAY_IMPORT = {
  model: [],
  kube: [],
  ovsdb: ["kube"],
  snapshot: ["kube"],
  mapping: [],
  analysis: [],
  preflight: ["mapping"],
  plan: ["snapshot", "mapping", "preflight", "analysis"],
  verify: ["kube", "ovsdb", "snapshot", "mapping", "analysis", "plan"],
  report: ["verify"],
  cutover: ["kube", "snapshot", "mapping", "preflight", "analysis", "plan", "verify", "report"],
};
const PURE = ["mapping", "preflight", "analysis"];

const files = readdirSync(SOURCE, { recursive: true })
  .filter((path) => path.endsWith(".ts") && !path.startsWith("cli/"))
  .map((path) => {
    const text = readFileSync(join(SOURCE, path), "utf8");
    const imports = [...text.matchAll(/(?:from |import\()"([^"]+)"/g)].map(([, name]) =>
      name.startsWith(".") ? relative(SOURCE, join(SOURCE, dirname(path), name)) : name,
    );
    return { path, text, imports, layer: path.split("/")[0] };
  });

function offences(forbidden: (layer: string, name: string) => boolean): string[] {
  return files.flatMap(({ path, layer, imports }) =>
    imports.filter((name) => forbidden(layer, name)).map((name) => `${path} imports ${name}`),
  );
}

test("no import runs against the flow of data", () => {
  const allowed = (layer, name) => [layer, "model", ...MAY_IMPORT[layer]].includes(name.split("/")[0]);
  expect(offences((layer, name) => name.endsWith(".ts") && !allowed(layer, name))).toEqual([]);
});

test("the core does no I/O", () => {
  expect(
    offences((layer, name) => PURE.includes(layer) && /^(node:(?!crypto|path|util)|model\/files)/.test(name)),
  ).toEqual([]);
});

test("only the command line prints", () => {
  expect(
    files.filter(({ text }) => /\bconsole\.\w+\(|process\.std(out|err)/.test(text)).map(({ path }) => path),
  ).toEqual([]);
});
