/** The report as data. Every string in it is plain text: only the two renderers know markup, and they escape all of it. */

export type Tone = "good" | "bad" | "caution" | "neutral";

export type Span =
  string | { readonly code: string } | { readonly strong: string } | { readonly badge: string; readonly tone: Tone };
export type Text = Span | readonly Span[];

/** A share of the whole run, from 0 to 1, drawn as a bar in HTML. */
export interface Bar {
  readonly from: number;
  readonly to: number;
  readonly tone: Tone;
}

export interface Table {
  readonly type: "table";
  readonly head: readonly string[];
  readonly rows: readonly (readonly Text[])[];
  /** One for each row. */
  readonly bars?: readonly Bar[];
  /** What the search box says it finds. */
  readonly search?: string;
}

export type Block =
  | Table
  | { readonly type: "heading"; readonly text: Text }
  | { readonly type: "paragraph"; readonly text: Text }
  | { readonly type: "verdict"; readonly tone: Tone; readonly word: string; readonly text: string }
  | { readonly type: "facts"; readonly rows: readonly (readonly [string, Text])[] }
  | { readonly type: "list" | "checklist"; readonly items: readonly Text[] }
  | { readonly type: "diff"; readonly text: string }
  /** Markdown links to the file; HTML embeds the drawing, which has escaped its own text. */
  | { readonly type: "figure"; readonly caption: string; readonly file: string; readonly svg: string };

export interface Section {
  readonly id: string;
  readonly title: string;
  readonly blocks: readonly Block[];
}

export interface Report {
  readonly title: string;
  /** Stands alone, on one printed page. */
  readonly summary: readonly Block[];
  readonly sections: readonly Section[];
}

/** How much of a long list a format shows. plan.json and manifests/ hold the rest. */
export interface Limits {
  readonly diffs: number;
  readonly namespaces: number;
  readonly names: number;
  readonly rows: number;
}

export const heading = (text: Text): Block => ({ type: "heading", text });
export const paragraph = (text: Text): Block => ({ type: "paragraph", text });
export const code = (text: string): Span => ({ code: text });
export const strong = (text: string): Span => ({ strong: text });
export const badge = (text: string, tone: Tone): Span => ({ badge: text, tone });

export function spansOf(text: Text): readonly Span[] {
  return Array.isArray(text) ? text : [text as Span];
}

/** Our own sentences mark commands and keys with backticks. */
export function prose(sentence: string): Span[] {
  const parts = sentence.split("`");
  return parts.length % 2 === 0 ? [sentence] : parts.map((part, index) => (index % 2 ? code(part) : part));
}

/** A list that does not fit is only sampled: forty names of thousands tell no more than five. */
export function fitting(items: readonly unknown[], { names }: Limits): number {
  return items.length > names ? 5 : names;
}

function rest(total: number, most: number, where: string): Block[] {
  return total > most ? [paragraph(`${(total - most).toLocaleString("en-US")} more are in ${where}.`)] : [];
}

/** Nothing for no items; a note where some are cut. */
export function list<T>(items: readonly T[], textOf: (item: T) => Text, most = Infinity, where = "plan.json"): Block[] {
  if (items.length === 0) return [];
  return [{ type: "list", items: items.slice(0, most).map(textOf) }, ...rest(items.length, most, where)];
}

/** As `list`. */
export function table<T>(
  head: readonly string[],
  items: readonly T[],
  rowOf: (item: T) => readonly Text[],
  most = Infinity,
  where = "plan.json",
): Block[] {
  if (items.length === 0) return [];
  return [{ type: "table", head, rows: items.slice(0, most).map(rowOf) }, ...rest(items.length, most, where)];
}
