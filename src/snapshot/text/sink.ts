import type { JsonObject } from "../../model/json.ts";
import type { Kind } from "../../model/kinds.ts";
import type { Path } from "../fields/shape.ts";

/** A parsed value, and where it stands in its file. */
export interface Piece {
  readonly value: unknown;
  readonly line?: number;
  /** The line of one of its fields. Slow: for errors. */
  readonly lineOf?: (path: Path) => number | undefined;
}

export function isListKind(kind: unknown): boolean {
  return typeof kind === "string" && kind.endsWith("List");
}

/** What the readers of JSON, YAML and tables report. A list's items come one at a time, between open and close. */
export interface Sink {
  document(piece: Piece): void;
  /** `head` has the fields that came before the items. */
  openList(head: JsonObject, line: number): void;
  item(piece: Piece): void;
  /** `list` has every field but the items, and is undefined for a bare array. */
  closeList(list: JsonObject | undefined, line: number): void;
  /** An object as far as a table shows it. */
  row(kind: Kind, fields: JsonObject, line: number): void;
  /** The kind was asked for in all namespaces, and has no objects. */
  none(kind: Kind): void;
  exportFailed(line: number): void;
  endsMidLine(line: number): void;
}
