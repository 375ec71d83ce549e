import { pipeline } from "node:stream/promises";
import { CsvError, type Options, Parser } from "csv-parse";
import { parse } from "csv-parse/sync";
import { UserError } from "../../model/errors.ts";
import { FLOW_COLUMNS, provenanceIn } from "../../model/observations.ts";
import {
  type DateOrder,
  dateOrderIn,
  hasPorts,
  invalidFlows,
  portIn,
  protocolIn,
  timeIn,
  wholeNumber,
} from "./cells.ts";
import { addNetObserv } from "./netobserv.ts";
import type { Reading } from "./reading.ts";

/** Each column's names, the surest first, without spaces and punctuation. */
const NAMES = {
  source: "source src from sourceip srcip sourceaddress srcaddr client",
  destination: "destination dst dest to destinationip dstip destip destinationaddress dstaddr target server",
  protocol: "protocol proto ipprotocol",
  port: "destinationport dstport destport dport port ports",
  count: "count connections hits",
  firstSeen: "firstseen",
  lastSeen: "lastseen time timestamp",
};
/** Each column's place, or -1. */
type Columns = Record<keyof typeof NAMES, number>;

const DELIMITERS = ["\t", ",", ";", "|", " "];
const LENIENT: Options = { record_delimiter: "\n", relax_quotes: true, relax_column_count: true };
const LONGEST_ROW = 1 << 20;
const FIX = `Write a header line and then one flow a line, with these columns: ${FLOW_COLUMNS.join(", ")}.`;
/** Comments, rules, code fences and sums. */
const DECORATION = /^(#|\/\/|```|[-=_:+* ]*$|(grand |sub)?totals?\b|sum\b)/i;

function columnsOf(cells: readonly string[]): Columns {
  const words = cells.map((cell) =>
    cell
      .normalize("NFKC")
      .toLowerCase()
      .replace(/\(.*\)|[^a-z]/g, ""),
  );
  // Whatever follows these four is a further column, even one called `dport`.
  const plain = FLOW_COLUMNS.every((name, place) => words[place] === name);
  const places = Object.entries(NAMES).map(([key, names]) => {
    const name = plain && key === "port" ? key : names.split(" ").find((one) => words.includes(one));
    return [key, name === undefined ? -1 : words.indexOf(name)];
  });
  return Object.fromEntries(places);
}

function lacking(columns: Columns): string[] {
  return FLOW_COLUMNS.filter((name) => columns[name] < 0);
}

function optionsFor(delimiter: string, line: string): Options {
  return { ...LENIENT, delimiter, ltrim: delimiter !== " " && line.includes(`${delimiter} `) };
}

/** Columns that are lined up with spaces have any number of them in between. */
function cellsOf(record: string[], { delimiter }: Options): string[] {
  return delimiter === " " ? record.filter(Boolean) : record;
}

function cellsIn(line: string, options: Options): string[] {
  const [record = []] = parse(line, { ...options, skip_records_with_error: true });
  return cellsOf(record, options);
}

interface Header {
  readonly line: number;
  readonly options: Options;
  readonly cells: readonly string[];
}

/** The first line that names the four columns, under any delimiter. */
function headerIn(head: string, file: string): Header {
  let nearest: { line: number; lacks: string[] } = { line: 1, lacks: [...FLOW_COLUMNS] };
  for (const [index, text] of head.split("\n").entries()) {
    if (!/p[or]{2}t/i.test(text.normalize("NFKC"))) continue;
    for (const delimiter of DELIMITERS) {
      const options = optionsFor(delimiter, text);
      const cells = cellsIn(text, options);
      const lacks = lacking(columnsOf(cells));
      // A title may be a sentence with those four words in it.
      if (lacks.length === 0 && (delimiter !== " " || cells.length <= 2 * FLOW_COLUMNS.length - 1))
        return { line: index + 1, options, cells };
      if (lacks.length > 0 && lacks.length < nearest.lacks.length) nearest = { line: index + 1, lacks };
    }
  }
  const problem =
    nearest.lacks.length <= 2
      ? `the header has no column for ${nearest.lacks.join(" or ")}.`
      : "this is not the header of a flows file, nor the output of NetObserv, Hubble or `conntrack -L`.";
  throw invalidFlows(`${file}:${nearest.line}`, problem, FIX);
}

class Table {
  #columns: Columns;
  /** The header, if this is what NetObserv's console exports. */
  #fields: readonly string[] | undefined;
  #line = 0;
  /** The lines that the library did not see. */
  #split = 0;

  constructor(
    private readonly reading: Reading,
    private readonly header: Header,
    private readonly order: DateOrder,
  ) {
    this.#columns = columnsOf(header.cells);
  }

  /** Up to the first quote a row is its line, and splitting that takes a fifth of the library's time. Yields the rest. */
  async *afterUnquoted(text: AsyncIterable<string>): AsyncGenerator<string> {
    const { delimiter, ltrim } = this.header.options;
    let [rest, isPlain] = ["", !ltrim];
    for await (const chunk of text) {
      isPlain &&= !chunk.includes('"') && rest.length < LONGEST_ROW;
      const lines = isPlain ? (rest + chunk).split("\n") : [];
      if (!isPlain) yield rest + chunk;
      rest = lines.pop() ?? "";
      for (const line of lines) this.#take(line.split(delimiter as string), ++this.#split);
    }
    yield rest;
  }

  /** `end` is the record's last line, as the library counts them. */
  takeParsed(record: string[], end: number): void {
    this.#take(record, this.#split + end);
  }

  #take(record: string[], end: number): void {
    const line = this.#line + 1;
    this.#line = end;
    if (end > line) this.#assertNothingSwallowed(record, line);
    const cells = cellsOf(record, this.header.options);
    if (this.#flow(cells, line)) return;
    const columns = columnsOf(cells);
    // Files that were joined each bring a header.
    if (line >= this.header.line && lacking(columns).length === 0) {
      this.#columns = columns;
      this.#fields = cells.includes("SrcAddr") && cells.includes("SrcPort") ? cells : undefined;
      this.reading.describe(provenanceIn(cells));
    } else if (line > this.header.line && !DECORATION.test(cells.find((cell) => cell.trim())?.trim() ?? ""))
      throw this.#fault(cells, line);
  }

  /** Also above the header, where sorting a file may have put it. */
  #flow(cells: readonly string[], line: number): boolean {
    const at = this.#columns;
    const spelled = cells[at.protocol]?.trim() ?? "";
    const protocol = protocolIn(spelled);
    if (!protocol) return false;
    if (this.#fields) {
      addNetObserv(Object.fromEntries(this.#fields.map((name, place) => [name, cells[place]])), line, this.reading);
      return true;
    }
    const [source, destination] = [cells[at.source]?.trim(), cells[at.destination]?.trim()];
    const port = portIn(cells[at.port]?.trim() ?? "") ?? 0;
    if (!source || !destination || this.#isComment(cells)) return false;
    if (hasPorts(protocol) && (port < 1 || port > 65_535)) return false;
    const recorded = at.count >= 0 || at.lastSeen >= 0;
    this.reading.add({
      source,
      destination,
      protocol,
      port,
      line,
      spelled: spelled.toUpperCase() === protocol ? spelled : protocol,
      count: recorded ? this.#count(cells[at.count], line) : undefined,
      firstSeen: at.firstSeen < 0 ? undefined : this.#time(cells[at.firstSeen], line),
      lastSeen: at.lastSeen < 0 ? undefined : this.#time(cells[at.lastSeen], line),
    });
    return true;
  }

  /** In a further column, a `#` may as well begin a ticket's number. */
  #isComment(cells: readonly string[]): boolean {
    return cells[0]?.startsWith("#") === true && FLOW_COLUMNS.some((name) => this.#columns[name] === 0);
  }

  /** No verdict hangs on a time, so one that is in doubt is left out and pointed out. */
  #time(cell: string | undefined, line: number): number | undefined {
    const text = cell?.trim();
    const time = text ? timeIn(text, this.order) : undefined;
    if (time === undefined || (time >= 0 && time < 2 ** 32 * 1000)) return time;
    this.reading.doubt(
      "time",
      `Times such as "${text?.slice(0, 40)}" on line ${line} are ambiguous or unreadable, and were left out. Write them as 2026-01-31T09:00:00Z.`,
    );
    return undefined;
  }

  /** Nor on a count: the flow was in use, however often. */
  #count(cell: string | undefined, line: number): number {
    const text = cell?.trim();
    const count = text ? wholeNumber(text) : 1;
    if (count !== undefined) return count;
    this.reading.doubt(
      "count",
      `Counts such as "${text?.slice(0, 40)}" on line ${line} are not whole numbers, and were taken as 1. Write them in digits.`,
    );
    return 1;
  }

  #fault(cells: readonly string[], line: number): UserError {
    const place = `${this.reading.file}:${line}`;
    const [source, destination, protocol, port] = FLOW_COLUMNS.map((name) => cells[this.#columns[name]]?.trim());
    if (!source || !destination || !protocol || !port) return invalidFlows(place, "a flow needs four columns.", FIX);
    return new UserError("PORT_INVALID", {
      summary: `${place}: "${`${port}/${protocol}`.slice(0, 80)}" is not a port.`,
      fix: "Give one number from 1 to 65535 on each row, and one of TCP, UDP, SCTP.",
    });
  }

  /** A stray quote makes one cell of all the lines up to the next. */
  #assertNothingSwallowed(record: readonly string[], line: number): void {
    const inner = record.flatMap((cell) => cell.split("\n").slice(1));
    const isFlow = (text: string): boolean =>
      protocolIn(text.split(String(this.header.options.delimiter))[this.#columns.protocol]?.trim() ?? "") !== undefined;
    if (inner.some(isFlow)) throw this.unclosed(line);
  }

  unclosed(line = this.#line + 1): UserError {
    const problem = "a quote is not closed on this line, or the line is longer than 1 MiB.";
    return invalidFlows(`${this.reading.file}:${line}`, problem, "Close or remove the quote.");
  }
}

/** Hands over each record as it is parsed, while `info` still has its line. */
class RecordParser extends Parser {
  constructor(
    options: Options,
    private readonly table: Table,
  ) {
    super({ ...options, max_record_size: LONGEST_ROW });
  }

  override push(record: string[] | null): boolean {
    if (record === null) return super.push(null);
    try {
      if (!this.destroyed) this.table.takeParsed(record, this.info.lines);
    } catch (error) {
      this.destroy(error as Error);
    }
    return true;
  }
}

/** A spreadsheet, with any delimiter and its columns in any order. */
export async function readTable(head: string, text: AsyncIterable<string>, reading: Reading): Promise<void> {
  const header = headerIn(head, reading.file);
  const table = new Table(reading, header, dateOrderIn(head));
  try {
    await pipeline(table.afterUnquoted(text), new RecordParser(header.options, table).resume());
  } catch (error) {
    throw error instanceof CsvError ? table.unclosed() : error;
  }
}
