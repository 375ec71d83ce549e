import { isRecord, type JsonObject } from "./json.ts";

/** Lists that a patch merges by `name`, so that it neither erases nor reveals their other entries. */
const MERGED_BY_NAME = new Set(["containers", "initContainers", "env"]);

export interface Named extends JsonObject {
  name: string;
}

export function mergesByName(key: string, value: unknown): value is Named[] {
  return MERGED_BY_NAME.has(key) && Array.isArray(value);
}

/** A JSON merge patch (RFC 7386), except for the lists above. Neither argument is changed. */
export function applyPatch<T>(base: T, patch: unknown): T {
  if (!isRecord(patch)) return patch as T;
  const merged = new Map(Object.entries(isRecord(base) ? base : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) merged.delete(key);
    else if (mergesByName(key, value)) merged.set(key, mergeNamed(merged.get(key), value));
    else if (value !== undefined) merged.set(key, applyPatch(merged.get(key), value));
  }
  return Object.fromEntries(merged) as T;
}

function mergeNamed(base: unknown, patches: Named[]): Named[] {
  const entries = Array.isArray(base) ? (base as Named[]) : [];
  // A variable may be listed twice, and the last one counts, so every namesake is patched.
  const merged = entries.map((entry) => applyPatch(entry, patches.find(({ name }) => name === entry.name) ?? {}));
  const added = patches.filter(({ name }) => !entries.some((entry) => entry.name === name));
  return [...merged, ...added.map((patch) => applyPatch({} as Named, patch))];
}
