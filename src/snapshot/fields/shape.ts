import { isRecord, type JsonObject } from "../../model/json.ts";
import { LIMITS } from "../limits.ts";

/**
 * Checks a value, and returns the part of it that is kept, in one canonical form. This is not zod because it runs on
 * every pod, and because it decodes as the API server does: null is absent, and so is an empty list or map.
 */
export type Shape<T> = (value: unknown) => T;

export type Path = (string | number)[];

export class FieldError extends Error {
  readonly path: Path = [];
}

interface Mandatory<T> {
  readonly shape: Shape<T>;
  readonly fallback: unknown;
}

/** Every field of `T` must be named, so a field added to the model cannot be dropped unnoticed. */
export type Fields<T> = {
  [K in keyof Required<T>]: undefined extends T[K] ? Shape<Exclude<T[K], undefined>> : Mandatory<T[K]>;
};

/** A field that is always in the result. Without a fallback, its absence is an error. */
export function must<T>(shape: Shape<T>, fallback?: unknown): Mandatory<T> {
  return { shape, fallback };
}

/** Names the type alone: the value might be a credential. */
function wrongType(wanted: string, value: unknown): FieldError {
  const names: Record<string, string> = { string: "text", number: "a number", boolean: "true or false" };
  const found = Array.isArray(value) ? "a list" : value === null ? "empty" : (names[typeof value] ?? "a map");
  return new FieldError(`must be ${wanted}, but is ${found}`);
}

function within(error: unknown, step: string | number): unknown {
  if (error instanceof FieldError) error.path.unshift(step);
  return error;
}

export const text: Shape<string> = (value) => {
  if (typeof value === "string") return value;
  if (typeof value === "number" || typeof value === "boolean") return String(value);
  throw wrongType("text", value);
};

export const integer: Shape<number> = (value) => {
  if (Number.isInteger(value)) return value as number;
  if (typeof value === "string" && /^-?(0|[1-9]\d{0,14})(\.0+)?$/.test(value)) return Number(value);
  throw typeof value === "number" ? new FieldError("must be a whole number") : wrongType("a whole number", value);
};

export function between(least: number, most: number): Shape<number> {
  return (value) => {
    const number = integer(value);
    if (number < least || number > most) throw new FieldError(`must be from ${least} to ${most}, but is ${number}`);
    return number;
  };
}

/** The words are those of YAML 1.1, which kubectl reads. */
export const flag: Shape<boolean> = (value) => {
  if (typeof value === "boolean") return value;
  if (typeof value === "string" && /^(true|yes|on|false|no|off)$/i.test(value)) return /^(t|y|on)/i.test(value);
  throw wrongType("true or false", value);
};

export const integerOrText: Shape<number | string> = (value) =>
  typeof value === "string" && !/^(0|[1-9]\d*)$/.test(value) ? value : integer(value);

export function oneOf<const T extends string>(...words: T[]): Shape<T> {
  return (value) => {
    const word = words[words.indexOf(value as T)];
    if (word === undefined) throw new FieldError(`must be one of ${words.join(", ")}`);
    return word;
  };
}

export function list<T>(item: Shape<T>, keep?: (item: NoInfer<T>) => unknown): Shape<T[]> {
  return (value) => {
    if (!Array.isArray(value)) throw wrongType("a list", value);
    const items = value.map((entry, index) => {
      try {
        return item(entry);
      } catch (error) {
        throw within(error, index);
      }
    });
    return keep ? items.filter(keep) : items;
  };
}

export const texts = list(text);

/** Its keys are sorted. It is undefined when nothing is kept, which a struct takes for absent. */
export function mapOf<T>(item: Shape<T>, keep?: (key: string) => boolean): Shape<Record<string, T>> {
  return (value) => {
    if (!isRecord(value)) throw wrongType("a map", value);
    const keys = keep ? Object.keys(value).filter(keep) : Object.keys(value);
    if (keys.length === 0) return undefined as never;
    const kept: Record<string, T> = {};
    for (const key of keys.sort()) {
      try {
        if (key !== "__proto__") kept[key] = item(value[key] ?? "");
      } catch (error) {
        throw within(error, key);
      }
    }
    return kept;
  };
}

export const textMap = mapOf(text);

/** Any value, with sorted keys and no nulls. */
export function anything(value: unknown, depth = 0): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (depth > LIMITS.depth) throw new FieldError(`is nested past the limit of ${LIMITS.depth} levels`);
  if (Array.isArray(value)) return value.map((item) => anything(item ?? {}, depth + 1));
  const kept: JsonObject = {};
  for (const key of Object.keys(value).sort()) {
    const item = (value as JsonObject)[key];
    if (item !== null && item !== undefined && key !== "__proto__") kept[key] = anything(item, depth + 1);
  }
  return kept;
}

/** Makes plain objects. V8 fits their size to what each constructor's objects hold, whereas `{}` always starts with four fields. */
function plainConstructor(): new () => JsonObject {
  function Plain(): void {}
  Plain.prototype = Object.prototype;
  return Plain as never;
}

/** Keeps the named fields alone. */
export function struct<T>(fields: Fields<NoInfer<T>>): Shape<T> {
  const entries = Object.entries<Shape<unknown> | Mandatory<unknown>>(fields).map(([key, field]) =>
    typeof field === "function"
      ? { key, shape: field, fallback: undefined, mandatory: false }
      : { key, shape: field.shape, fallback: field.fallback, mandatory: true },
  );
  const Kept = plainConstructor();
  return (value) => {
    const source = value ?? {};
    if (!isRecord(source)) throw wrongType("a map", value);
    const kept = new Kept();
    for (const { key, shape, fallback, mandatory } of entries) {
      const given = source[key] ?? fallback;
      if (given === undefined && !mandatory) continue;
      if (shape === text && typeof given === "string") {
        kept[key] = given;
        continue;
      }
      try {
        if (given === undefined) throw new FieldError("is missing");
        const field = shape(given);
        if (mandatory || (field !== undefined && !(Array.isArray(field) && field.length === 0))) kept[key] = field;
      } catch (error) {
        throw within(error, key);
      }
    }
    return kept as T;
  };
}

/** Checks the named fields, and keeps all others too. */
export function whole<T>(fields: Fields<NoInfer<T>>): Shape<T> {
  const named = struct<T>(fields);
  return (value) => {
    const checked = named(value);
    const others = Object.entries(value ?? {}).filter(([key]) => !Object.hasOwn(fields, key));
    return { ...checked, ...(anything(Object.fromEntries(others)) as JsonObject) };
  };
}

/** Whether two checked values are equal. Unlike `sameJson`, it builds no text. */
export function same(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return false;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, at) => same(item, b[at]));
  let surplus = 0;
  for (const key in a) {
    if (!same((a as JsonObject)[key], (b as JsonObject)[key])) return false;
    surplus++;
  }
  for (const _ in b) surplus--;
  return surplus === 0 && !Array.isArray(b);
}

/**
 * Hands out one of the last results again where it is equal. Replicas follow each other in a list, and namespaces made from
 * one template repeat their objects, so this halves memory.
 */
export function shared<T>(shape: Shape<T>, remembered = 1): Shape<T> {
  const recent: T[] = [];
  let oldest = 0;
  return (value) => {
    const result = shape(value);
    for (const known of recent) if (same(result, known)) return known;
    recent[oldest] = result;
    oldest = (oldest + 1) % remembered;
    return result;
  };
}

const MOST_COMMON_TEXTS = 20_000;
const commonTexts = new Map<string, string>();

/** A text that objects far apart have in common, such as their node's name. It is held once. */
export const commonText: Shape<string> = (value) => {
  const given = text(value);
  const known = commonTexts.get(given);
  if (known !== undefined) return known;
  if (commonTexts.size === MOST_COMMON_TEXTS) commonTexts.clear();
  commonTexts.set(given, given);
  return given;
};

export function pathText(path: Path): string {
  const steps = path.map((step) => (typeof step === "number" || /[./]/.test(step) ? `[${step}]` : `.${step}`));
  return steps.join("").replace(/^\./, "");
}
