import { messageOf } from "../../model/errors.ts";
import type { JsonObject } from "../../model/json.ts";
import { malformed, tooDeep, tooLarge, tooManyValues, truncated } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import { type Cursor, NEWLINE } from "./cursor.ts";
import { lineOfPath } from "./locate.ts";
import { isListKind, type Piece, type Sink } from "./sink.ts";

const [QUOTE, BACKSLASH, COMMA, COLON] = [0x22, 0x5c, 0x2c, 0x3a];
const [OPEN_MAP, CLOSE_MAP, OPEN_LIST, CLOSE_LIST] = [0x7b, 0x7d, 0x5b, 0x5d];
/** Up to this size a value cannot pass the limit on values, so it may be parsed without being scanned. */
const UNSCANNED_BYTES = 2 * LIMITS.objectValues;
const USUAL_ITEM_BYTES = 8192;

/** Finds the end of one JSON value, across chunks. Whether the value is valid is left to JSON.parse. */
class Scanner {
  #scanned = 0;
  #depth = 0;
  #values = 0;
  #inString = false;

  /** The value's length, or -1 when more input is needed. */
  length(cursor: Cursor): number {
    const { bytes, at } = cursor;
    const end = bytes.length;
    let index = at + this.#scanned;
    let depth = this.#depth;
    let inString = this.#inString;
    while (index < end) {
      const byte = bytes[index++] as number;
      if (inString) {
        if (byte === BACKSLASH) index++;
        else if (byte === QUOTE) {
          inString = false;
          if (depth === 0) return index - at;
        } else if (byte === NEWLINE) return index - at;
      } else if (byte === QUOTE) inString = true;
      else if (byte <= 0x20 || byte === COMMA) {
        if (depth === 0) return index - 1 - at;
        if (byte === COMMA && ++this.#values > LIMITS.objectValues) throw tooManyValues(cursor.place);
      } else if (byte === OPEN_MAP || byte === OPEN_LIST) {
        if (++depth > LIMITS.depth) throw tooDeep(cursor.place);
        if (++this.#values > LIMITS.objectValues) throw tooManyValues(cursor.place);
      } else if ((byte === CLOSE_MAP || byte === CLOSE_LIST) && --depth <= 0) return index + depth - at;
    }
    this.#scanned = index - at;
    this.#depth = depth;
    this.#inString = inString;
    return -1;
  }
}

/** JSON.parse's own message quotes the text, which may be a credential, and does not always give a position. */
function faultIn(text: string): { offset: number; reason: string } {
  const complaint = (length: number): string | undefined => {
    try {
      JSON.parse(text.slice(0, length));
      return undefined;
    } catch (error) {
      const message = messageOf(error);
      const position = Number(/ at position (\d+)/.exec(message)?.[1]);
      return message.startsWith("Unexpected end") || position >= length ? undefined : message;
    }
  };
  let [good, bad] = [0, text.length];
  while (bad - good > 1) {
    const middle = (good + bad) >> 1;
    if (complaint(middle)) bad = middle;
    else good = middle;
  }
  const reason = /^([^"]*?)(?: in JSON)? at position \d+/.exec(complaint(bad) ?? "")?.[1] ?? "Unexpected character";
  return { offset: good, reason };
}

interface Extent {
  readonly length: number;
  readonly lines: number;
}

/** Of the map that opens the text: up to a brace at the indentation of its start, or the last one of its only line. */
function extentByLayout(text: string, indent: number): Extent | undefined {
  let end = text.indexOf("\n");
  if (text.charCodeAt(1) === QUOTE) return end < 0 ? undefined : { length: text.lastIndexOf("}", end) + 1, lines: 0 };
  for (let lines = 1; end >= 0 && end + indent + 1 < text.length; lines++) {
    if (text.charCodeAt(end + indent + 1) === CLOSE_MAP) return { length: end + indent + 2, lines };
    end = text.indexOf("\n", end + 1);
  }
  return undefined;
}

class JsonReader {
  readonly #cursor: Cursor;
  readonly #sink: Sink;
  /** How many bytes stand between the last line break and the cursor, if they are all blank. */
  #indent = -1;
  /** The window in which a guess failed. Its other items are scanned, so that no layout costs a search for each. */
  #givenUp: Buffer | undefined;

  constructor(cursor: Cursor, sink: Sink) {
    this.#cursor = cursor;
    this.#sink = sink;
  }

  async read(): Promise<void> {
    const first = await this.#next();
    const { line } = this.#cursor;
    if (first === OPEN_MAP) return this.#readMap(line);
    this.#sink.openList({}, line);
    await this.#readItems();
    this.#sink.closeList(undefined, line);
  }

  /** Reads field by field, since only a field called `items` shows that it is a list, which may be of any size. */
  async #readMap(line: number): Promise<void> {
    const cursor = this.#cursor;
    const fields: JsonObject = Object.create(null);
    const pieces = new Map<unknown, Piece>();
    let isList = false;
    let size = 0;
    cursor.skip(1);
    for (let more = (await this.#next()) !== CLOSE_MAP; more; more = await this.#separator(CLOSE_MAP)) {
      if ((await this.#next()) !== QUOTE) throw this.#unexpected("a field name in double quotes");
      const key = (await this.#value()).value as string;
      if (key in fields || (isList && key === "items")) throw malformed(cursor.place, `"${key}" appears twice.`);
      if ((await this.#next()) !== COLON) throw this.#unexpected("a colon");
      cursor.skip(1);
      if ((await this.#next()) === OPEN_LIST && key === "items" && isListKind(fields.kind ?? "List")) {
        isList = true;
        this.#sink.openList({ ...fields }, line);
        await this.#readItems();
        continue;
      }
      const piece = await this.#value();
      size += key.length + piece.size;
      if (size > LIMITS.objectBytes) throw tooLarge({ file: cursor.file, line });
      if (pieces.size > LIMITS.objectValues) throw tooManyValues({ file: cursor.file, line });
      fields[key] = piece.value;
      pieces.set(key, piece);
    }
    cursor.skip(1);
    if (isList) this.#sink.closeList({ ...fields }, line);
    else
      this.#sink.document({ value: { ...fields }, line, lineOf: ([key, ...path]) => pieces.get(key)?.lineOf?.(path) });
  }

  async #readItems(): Promise<void> {
    const cursor = this.#cursor;
    cursor.skip(1);
    for (let more = (await this.#next()) !== CLOSE_LIST; more; more = await this.#separator(CLOSE_LIST)) {
      await this.#next();
      this.#sink.item(this.#guess() ?? (await this.#value()));
      // Waiting costs more than a small item does, so go on without it for as long as the window allows.
      while (cursor.bytes[cursor.at] === COMMA && cursor.available > UNSCANNED_BYTES / 16) {
        const { at, line } = cursor;
        cursor.at++;
        const piece = this.#skipBlanks() ? this.#guess() : undefined;
        if (piece) this.#sink.item(piece);
        else {
          Object.assign(cursor, { at, line });
          break;
        }
      }
    }
    cursor.skip(1);
  }

  /** Much faster than scanning. A wrong guess does not parse, since no JSON map is the beginning of another. */
  #guess(): Piece | undefined {
    const cursor = this.#cursor;
    const { bytes, at } = cursor;
    if (this.#givenUp === bytes || this.#indent < 0 || bytes[at] !== OPEN_MAP) return undefined;
    let extent: Extent | undefined;
    for (let searched = 0; !extent && searched < Math.min(cursor.available, UNSCANNED_BYTES); ) {
      const text = cursor.latin1(Math.max(USUAL_ITEM_BYTES, 4 * searched));
      extent = extentByLayout(text, this.#indent);
      searched = text.length;
    }
    if (!extent || extent.length > UNSCANNED_BYTES) {
      this.#givenUp = bytes;
      return undefined;
    }
    try {
      const piece = this.#parse(extent.length);
      cursor.at += extent.length;
      cursor.line += extent.lines;
      return piece;
    } catch {
      this.#givenUp = bytes;
      return undefined;
    }
  }

  #parse(length: number): Piece & { size: number } {
    const { line } = this.#cursor;
    const text = this.#cursor.text(length);
    return { value: JSON.parse(text), line, lineOf: (path) => lineOfPath(text, line, path), size: length };
  }

  async #value(): Promise<Piece & { size: number }> {
    const cursor = this.#cursor;
    const scanner = new Scanner();
    let length = scanner.length(cursor);
    while (length < 0 && (await cursor.more())) length = scanner.length(cursor);
    if (length > LIMITS.objectBytes) throw tooLarge(cursor.place);
    if (length === 0) throw this.#unexpected("a value");
    try {
      if (length > 0) {
        const piece = this.#parse(length);
        cursor.skip(length);
        return piece;
      }
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
    const text = cursor.text(length < 0 ? cursor.available : length);
    const { offset, reason } = faultIn(text);
    const place = { file: cursor.file, line: cursor.line + text.slice(0, offset).split("\n").length - 1 };
    if (length < 0 && offset >= text.trimEnd().length - 1) throw truncated(place, "the JSON ends inside a value.");
    throw malformed(place, `this is not valid JSON. ${reason}.`);
  }

  /** Steps over a comma and returns true, or stops at the closing bracket and returns false. */
  async #separator(closer: number): Promise<boolean> {
    const byte = await this.#next();
    if (byte === closer) return false;
    if (byte !== COMMA) throw this.#unexpected(`a comma or ${String.fromCharCode(closer)}`);
    this.#cursor.skip(1);
    return true;
  }

  /** Returns whether anything follows in the window. */
  #skipBlanks(): boolean {
    const cursor = this.#cursor;
    const { bytes } = cursor;
    let { at } = cursor;
    this.#indent = -1;
    for (; at < bytes.length; at++) {
      const byte = bytes[at];
      if (byte === NEWLINE) {
        cursor.line++;
        this.#indent = 0;
      } else if (byte !== 0x20 && byte !== 0x09 && byte !== 0x0d) break;
      else if (this.#indent >= 0) this.#indent++;
    }
    cursor.at = at;
    return at < bytes.length;
  }

  /** The next byte that is not blank. */
  async #next(): Promise<number> {
    const cursor = this.#cursor;
    for (let blank = cursor.available; !this.#skipBlanks(); blank += cursor.available) {
      if (blank > LIMITS.objectBytes) throw tooLarge(cursor.place);
      if (!(await cursor.more())) throw truncated(cursor.place, "the JSON ends before its closing bracket.");
    }
    return cursor.bytes[cursor.at] as number;
  }

  #unexpected(wanted: string): Error {
    return malformed(this.#cursor.place, `this is not valid JSON. Expected ${wanted}.`);
  }
}

/** Reads the JSON map or array at the cursor. A list is read item by item. */
export function readJson(cursor: Cursor, sink: Sink): Promise<void> {
  return new JsonReader(cursor, sink).read();
}
