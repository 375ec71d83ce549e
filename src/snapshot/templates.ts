import { isRecord, type JsonObject } from "../model/json.ts";
import { anything } from "./fields/shape.ts";

export interface Processed {
  readonly object: unknown;
  /** The parameters that it uses and that have no value. Their placeholders stay. */
  readonly unresolved: readonly string[];
}

/** Whether the Template is a file that somebody would process, rather than one stored in a cluster. */
export function isLooseTemplate({ kind, metadata, objects }: JsonObject): boolean {
  if (kind !== "Template" || !Array.isArray(objects)) return false;
  if (isRecord(metadata) && (metadata.namespace || metadata.uid)) return false;
  // A project request template is processed for each new project, by the server.
  return !objects.some((object) => object?.kind === "Project" && object.metadata?.name === `\${PROJECT_NAME}`);
}

/** What `oc process` gives with the parameters' defaults. */
export function processTemplate({ objects, parameters }: JsonObject): Processed[] {
  const declared = Array.isArray(parameters) ? parameters.filter(isRecord) : [];
  const values = new Map(
    declared.map(({ name, value, required, generate }) => {
      const missing = value === undefined || value === null || (value === "" && (required || generate));
      return [name, missing ? undefined : typeof value === "string" ? value : JSON.stringify(value)];
    }),
  );
  return (objects as unknown[]).map((source) => {
    const unresolved = new Set<string>();
    const substitute = (placeholder: string, bare?: string, quoted?: string): string => {
      const name = bare ?? quoted ?? "";
      if (values.has(name) && values.get(name) === undefined) unresolved.add(name);
      return values.get(name) ?? placeholder;
    };
    const object = JSON.parse(JSON.stringify(anything(source ?? {})), (_, value) => {
      if (typeof value !== "string") return value;
      const text = value.replace(/\$\{\{(\w+)\}\}|\$\{(\w+)\}/g, substitute);
      return /^\$\{\{\w+\}\}$/.test(value) ? jsonOrText(text) : text;
    });
    return { object, unresolved: [...unresolved].sort() };
  });
}

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
