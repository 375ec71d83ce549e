import { isAscii } from "node:buffer";
import { type Place, tooLarge } from "../errors.ts";
import { LIMITS } from "../limits.ts";

export const NEWLINE = 0x0a;
/** V8 gives a string of over 128 KiB pages of its own, which takes several times as long as to fill them. */
const VIEW_BYTES = 100_000;
const NO_VIEW = { at: 0, text: "", isAscii: false };

function countNewlines(bytes: Buffer, from: number, to: number): number {
  let count = 0;
  for (let at = from; at < to; at++) if (bytes[at] === NEWLINE) count++;
  return count;
}

/** A window on a stream of UTF-8. Offsets are relative to `at`, so they stay valid when more is read. */
export class Cursor {
  readonly file: string;
  bytes: Buffer = Buffer.alloc(0);
  at = 0;
  line = 1;
  ended = false;
  readonly #chunks: AsyncIterator<Buffer>;
  #store: Buffer = Buffer.alloc(0);
  #view = NO_VIEW;

  constructor(file: string, chunks: AsyncIterable<Buffer>) {
    this.file = file;
    this.#chunks = chunks[Symbol.asyncIterator]();
  }

  get place(): Place {
    return { file: this.file, line: this.line };
  }

  get available(): number {
    return this.bytes.length - this.at;
  }

  /**
   * `length` bytes from the cursor on, or more, as far as the window goes, with one character for each. A string is searched
   * much faster than a buffer is.
   */
  latin1(length: number): string {
    const { bytes, at } = this;
    if (!this.#shows(Math.min(length, this.available))) {
      const part = bytes.subarray(at, at + Math.max(length, VIEW_BYTES));
      this.#view = { at, text: part.toString("latin1"), isAscii: isAscii(part) };
    }
    return this.#view.text.slice(at - this.#view.at);
  }

  #shows(length: number): boolean {
    const { at, text } = this.#view;
    return this.at >= at && this.at + length <= at + text.length;
  }

  /** Reads another chunk. False at the end of the input. */
  async more(): Promise<boolean> {
    if (this.available > LIMITS.objectBytes) throw tooLarge(this.place);
    const next = this.ended ? undefined : await this.#chunks.next();
    if (!next || next.done) {
      this.ended = true;
      return false;
    }
    const length = this.available + next.value.length;
    if (length > this.#store.length) this.#store = Buffer.allocUnsafe(2 * length);
    const kept = this.bytes.copy(this.#store, 0, this.at);
    next.value.copy(this.#store, kept);
    this.bytes = this.#store.subarray(0, length);
    this.#view = NO_VIEW;
    this.at = 0;
    return true;
  }

  skip(length: number): void {
    this.line += countNewlines(this.bytes, this.at, this.at + length);
    this.at += length;
  }

  text(length: number): string {
    const { at, text, isAscii } = this.#view;
    if (isAscii && this.#shows(length)) return text.slice(this.at - at, this.at - at + length);
    return this.bytes.toString("utf8", this.at, this.at + length);
  }

  /** Up to `length` bytes of what comes next. */
  async peek(length: number): Promise<string> {
    while (this.available < length && (await this.more()));
    return this.text(Math.min(length, this.available));
  }

  /** The length of the rest of the line, with its line break. 0 at the end of the input. */
  async lineLength(): Promise<number> {
    for (let searched = 0; ; ) {
      const end = this.bytes.indexOf(NEWLINE, this.at + searched);
      if (end >= 0) return end + 1 - this.at;
      searched = this.available;
      if (!(await this.more())) return searched;
    }
  }
}
