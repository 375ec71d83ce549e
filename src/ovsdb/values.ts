/** Readers for the values of RFC 7047, section 5.1. A column that the schema lacks reads as empty. */

function atom(value: unknown): string {
  return Array.isArray(value) ? (value[1] as string) : String(value);
}

/** A set of one element arrives as the bare element, and a reference as `["uuid", ...]`. */
export function setOf(value: unknown): string[] {
  if (value === undefined) return [];
  return Array.isArray(value) && value[0] === "set" ? (value[1] as unknown[]).map(atom) : [atom(value)];
}

/** A scalar, or an optional one. */
export function textOf(value: unknown): string {
  return typeof value === "string" ? value : (setOf(value)[0] ?? "");
}

function pairsOf(value: unknown): [string, string][] {
  return Array.isArray(value) ? (value[1] as [string, string][]) : [];
}

export function mapOf(value: unknown): Map<string, string> {
  return new Map(pairsOf(value));
}

/** One entry of a map, without the cost of building it. */
export function entryOf(value: unknown, key: string): string | undefined {
  return pairsOf(value).find((pair) => pair[0] === key)?.[1];
}
