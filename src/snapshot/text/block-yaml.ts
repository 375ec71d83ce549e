/**
 * Rewrites the plain block YAML that kubectl prints as JSON, which parses several times faster. On anything else,
 * valid or not, it gives up, and the YAML library decides. A property test holds the two to the same result.
 */

/** Tabs, control characters, a lone carriage return, and whatever may be a line break or half a character. */
const UNUSUAL = /[^\n\r -~\u00a1-\u2027\u202a-\ud7ff]|\r(?!\n)/;
const PLAIN = String.raw`(?:[\w./$(+=~\u00a1-\ud7ff]|-(?=\S))(?:[^\s:]|:(?=\S)| +(?=[^\s#:]))*`;
const QUOTED = String.raw`"(?:[^"\\\r\n]|\\["\\nrt])*"|'(?:[^'\r\n]|'')*'`;
const VALUE = String.raw`(${PLAIN}|${QUOTED}|\{\}|\[\]|\|-?)`;
/** From a line's content on: a key, a key and its value, or a value. */
const LINE = new RegExp(String.raw`(?:(${PLAIN}|${QUOTED}):(?: ${VALUE})?|${VALUE})\r?\n`, "y");
const CONTINUATION = new RegExp(String.raw`(${PLAIN})\r?\n`, "y");
const NULL = /^(~|null|Null|NULL)$/;
const NEEDS_ESCAPES = /["\\]/;
/** Longer texts could exhaust the stack of the regular expressions, or pass the limit on values. */
const LONGEST = 1 << 19;
const DEEPEST = 64;
const [SPACE, DASH] = [0x20, 0x2d];

interface Open {
  readonly indent: number;
  /** Undefined for a list. */
  readonly keys: string[] | undefined;
}

function quoted(source: string): string {
  if (source[0] === '"') return source;
  if (source[0] === "'") return JSON.stringify(source.slice(1, -1).replaceAll("''", "'"));
  return NEEDS_ESCAPES.test(source) ? JSON.stringify(source) : `"${source}"`;
}

/** As in the parser's schema, a scalar is a number only if it is spelt as JSON would. */
function scalar(source: string): string {
  if (source === "true" || source === "false" || source === "{}" || source === "[]") return source;
  const first = source.charCodeAt(0);
  if (first <= 0x39 && first >= DASH && String(Number(source)) === source && source !== "-Infinity") return source;
  return source.length <= 4 && NULL.test(source) ? "null" : quoted(source);
}

class Rewriter {
  readonly #text: string;
  readonly #open: Open[] = [];
  #at = 0;
  #json = "";

  constructor(text: string) {
    this.#text = text;
  }

  run(): string | undefined {
    const text = this.#text;
    // Whether the last line left a value open: it ended in a colon, or there was none yet.
    let awaited = true;
    while (this.#at < text.length) {
      let indent = this.#indentAt(this.#at);
      this.#at += indent;
      if (text[this.#at] === "\n" && indent === 0) {
        this.#at++;
        continue;
      }
      let inEntry = false;
      for (; text.charCodeAt(this.#at) === DASH && text.charCodeAt(this.#at + 1) === SPACE; indent += 2) {
        if (!this.#enter(indent, undefined, awaited)) return undefined;
        awaited = inEntry = true;
        this.#at += 2;
      }
      LINE.lastIndex = this.#at;
      const parts = LINE.exec(text);
      if (!parts) return undefined;
      this.#at = LINE.lastIndex;
      const key = parts[1];
      const value = parts[2] ?? parts[3];
      if (key === undefined ? !inEntry : !this.#enter(indent, key, awaited)) return undefined;
      awaited = value === undefined;
      if (value !== undefined && !this.#value(value, key === undefined ? indent - 2 : indent)) return undefined;
    }
    if (this.#open.length === 0) return undefined;
    if (awaited) this.#json += "null";
    while (this.#open.length > 0) this.#close();
    return this.#json;
  }

  #indentAt(start: number): number {
    let end = start;
    while (this.#text.charCodeAt(end) === SPACE) end++;
    return end - start;
  }

  #close(): void {
    this.#json += this.#open.pop()?.keys ? "}" : "]";
  }

  /** Begins a field, or without a key an entry of a list, at this indentation. False if that is not in order. */
  #enter(indent: number, key: string | undefined, awaited: boolean): boolean {
    const open = this.#open;
    let top = open[open.length - 1];
    // A list may stand at the indentation of its key.
    if (awaited && (!top || indent > top.indent || (indent === top.indent && key === undefined && top.keys))) {
      top = { indent, keys: key === undefined ? undefined : [] };
      if (open.push(top) > DEEPEST) return false;
      this.#json += top.keys ? "{" : "[";
    } else {
      if (awaited) this.#json += "null";
      while (top && (top.indent > indent || (top.indent === indent && !top.keys && key !== undefined))) {
        this.#close();
        top = open[open.length - 1];
      }
      if (top?.indent !== indent || !top.keys !== (key === undefined)) return false;
      this.#json += ",";
    }
    if (key === undefined || !top.keys) return true;
    const name = quoted(key);
    if (top.keys.length > 500 || key.length > 500 || top.keys.includes(name)) return false;
    top.keys.push(name);
    this.#json += `${name}:`;
    return key.length > 4 || !NULL.test(key);
  }

  /** `indent` is that of the key or the dash that the value belongs to. */
  #value(source: string, indent: number): boolean {
    if (source[0] === "|") return this.#literal(source === "|", indent);
    let folded = source;
    for (let next = this.#indentAt(this.#at); next > indent; next = this.#indentAt(this.#at)) {
      CONTINUATION.lastIndex = this.#at + next;
      const more = /^["'{[]/.test(source) ? undefined : CONTINUATION.exec(this.#text)?.[1];
      if (more === undefined) return false;
      folded += ` ${more}`;
      this.#at = CONTINUATION.lastIndex;
    }
    this.#json += scalar(folded);
    return true;
  }

  #literal(keepsBreak: boolean, indent: number): boolean {
    const text = this.#text;
    const margin = this.#indentAt(this.#at);
    if (margin <= indent || text.charCodeAt(this.#at + margin) < SPACE) return false;
    let content = "";
    let breaks = "";
    while (text[this.#at] === "\n" || this.#indentAt(this.#at) >= margin) {
      const end = text.indexOf("\n", this.#at);
      const line = text.slice(Math.min(this.#at + margin, end), text[end - 1] === "\r" ? end - 1 : end);
      if (line) content += breaks + line;
      breaks = line ? "\n" : `${breaks}\n`;
      this.#at = end + 1;
    }
    this.#json += JSON.stringify(keepsBreak ? `${content}\n` : content);
    return true;
  }
}

export function blockYamlAsJson(text: string): string | undefined {
  const fits = text.length <= LONGEST && text.endsWith("\n") && !UNUSUAL.test(text) && !/^(---|\.\.\.)/m.test(text);
  return fits ? new Rewriter(text).run() : undefined;
}
