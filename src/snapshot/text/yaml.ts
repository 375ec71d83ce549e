import { stripVTControlCharacters } from "node:util";
import { isRecord, type JsonObject } from "../../model/json.ts";
import { malformed } from "../errors.ts";
import { isConsoleLine } from "./console.ts";
import { type Cursor, NEWLINE } from "./cursor.ts";
import { lineOfPath } from "./locate.ts";
import type { Sink } from "./sink.ts";
import { isTableHeader } from "./table.ts";
import type { YamlParser } from "./yaml-parser.ts";

const [SPACE, TAB, RETURN, HASH, DASH] = [0x20, 0x09, 0x0d, 0x23, 0x2d];
const [CLOSE_MAP, CLOSE_LIST] = [0x7d, 0x5d];
const KEY = /^(?:"([^"]*)"|'([^']*)'|([^\s"'{[&*!|>%@`-][^:]*?))\s*:(?:\s|$)/;
const DOCUMENT_MARK = /^(---|\.\.\.)(\s|$)/;

/** Splits one YAML document by its indentation, so that a list of any size is parsed an item at a time. */
class YamlReader {
  readonly #cursor: Cursor;
  readonly #sink: Sink;
  readonly #parser: YamlParser;
  readonly #firstLine: number;
  /** How far past the cursor the lines have been looked at. They are not parsed yet. */
  #length = 0;
  /** The line that starts at `#length`. */
  #lineIndent = 0;
  #lineLength = 0;
  /** The input ended in the middle of a line of an exported item. */
  #cutInItem = false;

  constructor(cursor: Cursor, sink: Sink, parser: YamlParser) {
    this.#cursor = cursor;
    this.#sink = sink;
    this.#parser = parser;
    this.#firstLine = cursor.line;
  }

  async read(): Promise<void> {
    this.#parser.startDocument();
    await this.#seek(Number.POSITIVE_INFINITY);
    const indent = this.#lineIndent;
    if (this.#isEntry()) {
      this.#sink.openList({}, this.#firstLine);
      await this.#readItems("");
      this.#sink.closeList(undefined, this.#firstLine);
    } else if (KEY.test(this.#lineText())) {
      await this.#readMap(indent);
    } else {
      do this.#length += this.#lineLength;
      while ((await this.#seek(0)) && !this.#leavesYaml(false));
      this.#emitDocument();
    }
  }

  async #readMap(indent: number): Promise<void> {
    const keys = new Set<string>();
    let head: JsonObject | undefined;
    let mayBeList = true;
    // Where the fields begin that would open the next export, should its `apiVersion` follow them.
    let leadStart: number | undefined;
    while (await this.#seek(indent)) {
      const text = this.#lineText();
      const parts = KEY.exec(text);
      const key = parts?.[1] ?? parts?.[2] ?? parts?.[3];
      if (keys.size > 0 && this.#leavesYaml(true)) break;
      if (key && startsAnother(key, keys)) {
        if (key === "apiVersion") this.#length = leadStart ?? this.#length;
        break;
      }
      leadStart = key && isLead(key) && keys.has("metadata") ? (leadStart ?? this.#length) : undefined;
      if (key === "items" && head) throw malformed(this.#placeOfLine(), "`items` appears twice.");
      if (key) keys.add(key);
      if (key === "kind") mayBeList = /List["']?\s*(#.*)?$/.test(text);
      const before = this.#length;
      this.#length += this.#lineLength;
      if (key !== "items" || !mayBeList || !/:\s*(#.*)?$/.test(text)) continue;
      if (!(await this.#seek(Number.POSITIVE_INFINITY)) || !this.#isEntry() || this.#lineIndent < indent) continue;
      const between = this.#length - before;
      this.#length = before;
      head = this.#takeFields();
      this.#cursor.skip(between);
      this.#sink.openList(head, this.#firstLine);
      await this.#readItems(" ".repeat(indent));
    }
    if (!head) return this.#emitDocument();
    const tail = this.#takeFields();
    this.#sink.closeList({ ...head, ...tail }, this.#firstLine);
    if (this.#cutInItem) this.#sink.endsMidLine(this.#cursor.line);
  }

  /** Starts at the first item's dash, and stops at the first line that is part of no item. */
  async #readItems(margin: string): Promise<void> {
    const cursor = this.#cursor;
    const indent = this.#lineIndent;
    let more = true;
    while (more) {
      this.#length += this.#lineLength;
      const found = this.#seekInWindow(indent) || (await this.#seek(indent));
      more = found && this.#lineIndent === indent && this.#isEntry();
      const cut = !found && this.#endsMidLine();
      const line = cursor.line;
      const text = `${margin}items:\n${this.#take()}`;
      const { items } = this.#parser.parse(text, { file: cursor.file, line: line - 1 }, false) as { items: unknown[] };
      const lineOf = (path: (string | number)[]): number => lineOfPath(text, line - 1, ["items", 0, ...path]);
      for (const value of items) this.#sink.item({ value, line, lineOf });
      this.#cutInItem = cut && isExported(items[0]);
    }
  }

  #emitDocument(): void {
    const cursor = this.#cursor;
    const { place, line } = cursor;
    const cut = this.#endsMidLine();
    const text = this.#take();
    const value = this.#parser.parse(text, place, true);
    this.#sink.document({ value, line, lineOf: (path) => lineOfPath(text, line, path) });
    if (cut && isExported(value)) this.#sink.endsMidLine(cursor.line);
  }

  #takeFields(): JsonObject {
    const { place } = this.#cursor;
    const fields = this.#parser.parse(this.#take(), place, false) ?? {};
    if (!isRecord(fields)) throw malformed(place, "this is neither an item of the list nor one of its fields.");
    return fields;
  }

  #take(): string {
    const text = this.#cursor.text(this.#length);
    this.#cursor.skip(this.#length);
    this.#length = 0;
    return text;
  }

  #endsMidLine(): boolean {
    const { bytes, ended, available } = this.#cursor;
    return ended && this.#length > 0 && this.#length === available && bytes.at(-1) !== NEWLINE;
  }

  #placeOfLine(): { file: string; line: number } {
    const { file, line } = this.#cursor;
    return { file, line: line + this.#cursor.text(this.#length).split("\n").length - 1 };
  }

  /** The current line without its indentation; only its start, if it is long. */
  #lineText(): string {
    const { bytes, at } = this.#cursor;
    const start = at + this.#length;
    return bytes.toString("utf8", start + this.#lineIndent, start + Math.min(this.#lineLength, 1024)).trimEnd();
  }

  #isEntry(): boolean {
    const { bytes, at } = this.#cursor;
    const start = at + this.#length + this.#lineIndent;
    return bytes[start] === DASH && (bytes[start + 1] ?? SPACE) <= SPACE;
  }

  /** Whether the current line starts another document, or something else that was appended to the file. */
  #leavesYaml(inBlock: boolean): boolean {
    const text = this.#lineText();
    if (this.#lineIndent === 0 && (DOCUMENT_MARK.test(text) || text.startsWith("\ufeff"))) return true;
    if (isConsoleLine(stripVTControlCharacters(text))) return inBlock || this.#lineIndent === 0;
    return inBlock && (isTableHeader(text) || (this.#lineIndent === 0 && /^[{[]/.test(text)));
  }

  /** Moves to the next line with content that is indented by `most` or less. False at the end of the input. */
  async #seek(most: number): Promise<boolean> {
    while (!this.#seekInWindow(most)) {
      if (this.#cursor.ended) return false;
      await this.#cursor.more();
    }
    return true;
  }

  #seekInWindow(most: number): boolean {
    const { bytes, at, ended } = this.#cursor;
    for (let start = at + this.#length; start < bytes.length; ) {
      let content = start;
      while (bytes[content] === SPACE) content++;
      let first = content;
      while (bytes[first] === TAB || bytes[first] === SPACE || bytes[first] === RETURN) first++;
      // A loop is faster than a call for the usual short line.
      let end = first;
      const near = Math.min(bytes.length, first + 256);
      while (end < near && bytes[end] !== NEWLINE) end++;
      if (end === first + 256) end = bytes.indexOf(NEWLINE, end);
      if (end < 0) end = bytes.length;
      if (end === bytes.length && !ended) return false;
      const isBlank = end === first || bytes[first] === HASH;
      end = Math.min(end + 1, bytes.length);
      // A closing bracket belongs to the lines above it wherever it stands, and a tab is for the parser to refuse.
      const continues = bytes[first] === CLOSE_MAP || bytes[first] === CLOSE_LIST || first > content;
      if (content - start <= most && !isBlank && !(continues && this.#length > 0)) {
        this.#lineIndent = content - start;
        this.#lineLength = end - start;
        return true;
      }
      this.#length = end - at;
      start = end;
    }
    return false;
  }
}

/** kubectl sorts fields, so these come before `apiVersion`: an EndpointSlice's `addressType`, for one. */
function isLead(key: string): boolean {
  return key < "apiVersion";
}

/**
 * Exports appended with `>>` have no `---` between them: the next begins where the opening field comes again. Objects
 * that open with another field cannot be told apart safely, and their repeated fields are left to be an error.
 */
function startsAnother(key: string, keys: ReadonlySet<string>): boolean {
  const opens = (field = ""): boolean => field === "apiVersion" || field === "kind" || isLead(field);
  const [first] = keys;
  return keys.has(key) && ((opens(key) && opens(first)) || (key === first && keys.has("items")));
}

function isExported(value: unknown): boolean {
  return isRecord(value) && isRecord(value.metadata) && value.metadata.creationTimestamp != null;
}

/** Reads the YAML document that starts on the cursor's line. */
export function readYaml(cursor: Cursor, sink: Sink, parser: YamlParser): Promise<void> {
  return new YamlReader(cursor, sink, parser).read();
}
