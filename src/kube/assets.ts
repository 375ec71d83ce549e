import { readFileSync } from "node:fs";
import { loadAll } from "js-yaml";
import { isRecord } from "../model/json.ts";
import type { KubeObject } from "../model/objects/meta.ts";

/** The single-file release defines this as the files of deploy/, by their path below it. */
declare const EMBEDDED_DEPLOY: Readonly<Record<string, string>> | undefined;

/** A file of deploy/, by its path below it. */
export function readAsset(path: string): string {
  if (typeof EMBEDDED_DEPLOY === "undefined") {
    return readFileSync(new URL(`../../deploy/${path}`, import.meta.url), "utf8");
  }
  const text = EMBEDDED_DEPLOY[path];
  if (text === undefined) throw new Error(`deploy/${path} is not in this bundle`);
  return text;
}

export type Values = Readonly<Record<string, unknown>>;

/**
 * The objects of a manifest, with each `{{name}}` filled in. A string that is one placeholder takes the value as it is,
 * of any type. Values go in after parsing, so none can change the document's structure.
 */
export function readManifest<T extends KubeObject = KubeObject>(path: string, values: Values = {}): T[] {
  const lookUp = (name: string): unknown => {
    if (!Object.hasOwn(values, name)) throw new Error(`deploy/${path} needs a value for ${name}`);
    return values[name];
  };
  const fill = (node: unknown): unknown => {
    if (Array.isArray(node)) return node.map(fill);
    if (isRecord(node)) return Object.fromEntries(Object.entries(node).map(([key, value]) => [key, fill(value)]));
    if (typeof node !== "string") return node;
    const whole = /^\{\{(\w+)\}\}$/.exec(node)?.[1];
    return whole ? lookUp(whole) : node.replace(/\{\{(\w+)\}\}/g, (_, name: string) => String(lookUp(name)));
  };
  return loadAll(readAsset(path)).filter(isRecord).map(fill) as T[];
}
