import { truncated } from "../errors.ts";
import type { Bytes } from "./bytes.ts";

type Encoding = "utf-8" | "utf-16le" | "utf-16be";

/** By the byte order mark, or by where the zeros are: data starts with ASCII. */
function encodingOf(head: Buffer): Encoding {
  const [a, b, c, d] = head;
  if ((a === 0xff && b === 0xfe) || (a && b === 0 && c && d === 0)) return "utf-16le";
  if ((a === 0xfe && b === 0xff) || (a === 0 && b && c === 0 && d)) return "utf-16be";
  return "utf-8";
}

/** The start of the text, or undefined if the bytes are not text. */
export function headText(head: Buffer, length: number): string | undefined {
  const text = new TextDecoder(encodingOf(head)).decode(head.subarray(0, length), { stream: true });
  return text.includes("\0") ? undefined : text;
}

/** The text as UTF-8, with a line feed in every line break. */
export async function* asUtf8(file: string, head: Buffer, bytes: Bytes): AsyncGenerator<Buffer> {
  const encoding = encodingOf(head);
  const start = headText(head, 4096) ?? "";
  const onlyReturns = !start.includes("\n") && /\r./s.test(start);
  if (encoding === "utf-8" && !onlyReturns) {
    yield* bytes;
    return;
  }
  const decoder = new TextDecoder(encoding);
  for await (const chunk of bytes) {
    const text = decoder.decode(chunk, { stream: true });
    yield Buffer.from(onlyReturns ? text.replaceAll("\r", "\n") : text);
  }
  if (decoder.decode() !== "") throw truncated({ file }, "it ends in the middle of a character.");
}
