import fc from "fast-check";
import { CORE_SCHEMA, load, YAML11_SCHEMA } from "js-yaml";
import { expect, test } from "vitest";
import { yamlText } from "../../../src/model/yaml.ts";

const tricky = fc.constantFrom(
  "on",
  "No",
  "~",
  "null",
  "1e3",
  "e3",
  "0644",
  "1_000",
  "1:30",
  "2024-01-01",
  "10.0.0.0/8",
  "1.2",
  "<<",
  "a: b",
  "- a",
  "#",
  "",
);
const text = fc.oneof(tricky, fc.string(), fc.string({ unit: "binary" }));
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    text,
    fc.integer(),
    fc.boolean(),
    fc.constant(null),
    fc.array(tie("value"), { maxLength: 3 }),
    fc.dictionary(text, tie("value"), { maxKeys: 3, noNullPrototype: true }),
  ),
}));

test("YAML 1.1 and 1.2 both read back any JSON value", () => {
  const readsBack = fc.property(value, (original) => {
    for (const schema of [CORE_SCHEMA, YAML11_SCHEMA])
      expect(JSON.stringify(load(yamlText(original), { schema }))).toBe(JSON.stringify(original));
  });

  fc.assert(readsBack, { seed: 11, numRuns: 1000 });
});

test("it is laid out as people write manifests", () => {
  expect(
    yamlText({
      spec: { podSelector: {}, gone: undefined, egress: [{ to: { cidr: "10.0.0.0/8" }, ports: [53, "53"] }] },
    }),
  ).toBe(
    'spec:\n  podSelector: {}\n  egress:\n    - to:\n        cidr: 10.0.0.0/8\n      ports:\n        - 53\n        - "53"\n',
  );
});
