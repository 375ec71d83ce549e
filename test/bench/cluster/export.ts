import { writeAtomically } from "../../../src/model/files.ts";

/** The text of `oc get -o json`. */
function* asJson(objects: Iterable<object>): Generator<string> {
  yield '{\n    "apiVersion": "v1",\n    "items": [';
  let separator = "\n";
  for (const object of objects) {
    yield `${separator}        ${JSON.stringify(object, null, 4).replaceAll("\n", "\n        ")}`;
    separator = ",\n";
  }
  yield '\n    ],\n    "kind": "List",\n    "metadata": {\n        "resourceVersion": ""\n    }\n}\n';
}

function scalar(value: unknown): string {
  const isPlain = typeof value === "string" && /^[a-z/][\w./-]*$/i.test(value) && !/^(true|false|null)$/i.test(value);
  return isPlain ? value : JSON.stringify(value);
}

/** Block YAML in kubectl's layout. The library's own writer would take longer than the benchmark. */
function block(value: object, indent: string): string {
  const isNested = (inner: unknown): inner is object =>
    typeof inner === "object" && inner !== null && Object.keys(inner).length > 0;
  let text = "";
  for (const [key, inner] of Object.entries(value)) {
    if (inner === undefined) continue;
    if (Array.isArray(value)) {
      text += `${indent}- ${isNested(inner) ? block(inner, `${indent}  `).trimStart() : `${scalar(inner)}\n`}`;
    } else if (isNested(inner))
      text += `${indent}${key}:\n${block(inner, Array.isArray(inner) ? indent : `${indent}  `)}`;
    else text += `${indent}${key}: ${scalar(inner)}\n`;
  }
  return text;
}

/** The text of `oc get -o yaml`. */
function* asYaml(objects: Iterable<object>): Generator<string> {
  yield "apiVersion: v1\nitems:\n";
  for (const object of objects) yield block([object], "");
  yield 'kind: List\nmetadata:\n  resourceVersion: ""\n';
}

function* batched(texts: Iterable<string>): Generator<string> {
  let batch = "";
  for (const text of texts) {
    batch += text;
    if (batch.length < 1 << 20) continue;
    yield batch;
    batch = "";
  }
  yield batch;
}

/** Writes the objects as one List: YAML if the path ends in `.yaml`, otherwise JSON. */
export function writeExport(path: string, objects: Iterable<object>): Promise<void> {
  return writeAtomically(path, batched(path.endsWith(".yaml") ? asYaml(objects) : asJson(objects)));
}
