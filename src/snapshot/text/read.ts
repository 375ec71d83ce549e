import { stripVTControlCharacters } from "node:util";
import type { Kind } from "../../model/kinds.ts";
import { malformed, tooLarge } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import { isCommandLine, isConsoleLine, isFailure, isNothingFound, kindsListedBy } from "./console.ts";
import { Cursor } from "./cursor.ts";
import { readJson } from "./json.ts";
import type { Sink } from "./sink.ts";
import { headlessRow, isHeadlessRow, isTableHeader, readTable } from "./table.ts";
import { readYaml } from "./yaml.ts";
import { YamlParser } from "./yaml-parser.ts";

const LOOKAHEAD = 1024;
const JSON_START = /^\s*(\{\s*("|\}|$)|\[\s*(\{\s*("|\}|$)|\]|\[|$))/;
const YAML_START = /^([{[&!?]|-(\s|$)|["']?[^\s:]+["']?\s*:(\s|$))/;
/** Blank lines, a byte order mark, and comments other than a command at root's prompt. */
const BLANK = /^([ \t\r]*(#(?! ?(oc|kubectl) )[^\n]*)?\n|\ufeff)+/;

/** Reads UTF-8 text: any sequence of JSON values, YAML documents and tables, with a terminal's lines between them. */
export async function readText(file: string, chunks: AsyncIterable<Buffer>, sink: Sink): Promise<void> {
  const cursor = new Cursor(file, chunks);
  const parser = new YamlParser();
  let asked: Kind[] = [];
  let skipped = 0;
  const skip = (length: number): void => {
    skipped += length;
    if (skipped > LIMITS.objectBytes) throw tooLarge(cursor.place);
    cursor.skip(length);
  };

  for (let ahead = await cursor.peek(LOOKAHEAD); ahead; ahead = await cursor.peek(LOOKAHEAD)) {
    const line = stripVTControlCharacters(ahead.split("\n", 1)[0] as string).trim();
    const blank = BLANK.exec(ahead)?.[0] ?? /^---[ \t]+(?=[^\s#])/.exec(ahead)?.[0];
    if (blank ?? (line === "" && /^\s/.test(ahead))) {
      // A comment in another encoding has been decoded to a different length.
      skip(
        blank?.includes("\ufffd")
          ? await cursor.lineLength()
          : Buffer.byteLength(blank ?? (/^\s*/.exec(ahead)?.[0] as string)),
      );
    } else if (line === "" || isConsoleLine(line) || /^(#|%(YAML|TAG) |(---|\.\.\.)\s*(#|$))/.test(line)) {
      if (isCommandLine(line)) asked = kindsListedBy(line);
      if (isFailure(line)) sink.exportFailed(cursor.line);
      if (isNothingFound(line)) for (const kind of asked) sink.none(kind);
      skip(await cursor.lineLength());
    } else {
      if (JSON_START.test(ahead)) await readJson(cursor, sink);
      else if (isTableHeader(line)) await readTable(cursor, sink);
      else if (line.startsWith("{{")) throw malformed(cursor.place, "this is an unrendered {{ }} template, not YAML.");
      else if (YAML_START.test(line)) await readYaml(cursor, sink, parser);
      else if (isHeadlessRow(line)) throw headlessRow(cursor.place);
      else throw malformed(cursor.place, "this line is not JSON, YAML, a table or a shell prompt.");
      asked = [];
      skipped = 0;
    }
  }
}
