import { Readable } from "node:stream";
import { crc32, createGunzip } from "node:zlib";
import { messageOf, systemCode, UserError } from "../../model/errors.ts";
import { inputError, overLimit, truncated } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import type { Bytes } from "./bytes.ts";

/** A file in an archive. Its bytes can be read until the next member is asked for. */
export interface Member {
  readonly path: string;
  readonly open: () => Bytes;
}

const MAGIC = {
  gzip: "1f8b",
  zip: "504b0304",
  xz: "fd377a585a00",
  bzip2: "425a68",
  zstd: "28b52ffd",
  "7z": "377abcaf",
};

export type Packing = keyof typeof MAGIC | "tar";

export function packingOf(head: Buffer): Packing | undefined {
  if (head.toString("latin1", 257, 262) === "ustar" && head.subarray(0, 257).includes(0)) return "tar";
  const start = head.toString("hex", 0, 6);
  return (Object.keys(MAGIC) as (keyof typeof MAGIC)[]).find((packing) => start.startsWith(MAGIC[packing]));
}

function damaged(file: string, error: unknown): UserError {
  if (error instanceof UserError) return error;
  const message = messageOf(error);
  if (systemCode(error) === "Z_BUF_ERROR" || /truncated|end of central directory|unexpected EOF/i.test(message)) {
    return truncated({ file }, "the archive ends early.");
  }
  return inputError("INPUT_MALFORMED", { file }, `the archive cannot be read: ${message}`, "Copy or pack it again.");
}

export async function* gunzip(file: string, bytes: Bytes): AsyncGenerator<Buffer> {
  const inflater = createGunzip({ chunkSize: 1 << 18 });
  const source = Readable.from(bytes, { objectMode: false }).on("error", (error) => inflater.destroy(error));
  try {
    yield* source.pipe(inflater);
  } catch (error) {
    throw damaged(file, error);
  }
}

export async function* tarMembers(file: string, bytes: Bytes): AsyncGenerator<Member> {
  const { Parser } = await import("tar/parse");
  const chunks = bytes[Symbol.asyncIterator]();
  // The parser calls back as it is written to. Queued are a member's path, then its data, then null.
  const queue: (string | Buffer | null)[] = [];
  let failure: unknown;
  let [complete, size] = [false, 0];
  const parser = new Parser({ strict: true, brotli: false, zstd: false });
  parser.on("error", (error) => (failure ??= error)).on("eof", () => (complete = true));
  parser.on("entry", (entry) => {
    if (entry.size > LIMITS.unpackedBytes) failure ??= overLimit({ file }, `${entry.path} is over the size limit.`);
    if (entry.type === "File" || entry.type === "OldFile" || entry.type === "ContiguousFile") {
      queue.push(entry.path);
      entry.on("end", () => queue.push(null)).on("data", (chunk: Buffer) => queue.push(chunk));
    }
    entry.resume();
  });
  const next = async (): Promise<string | Buffer | null | undefined> => {
    while (queue.length === 0) {
      const chunk = await chunks.next();
      if (chunk.done && complete && size % 512 === 0) return undefined;
      if (chunk.done) throw truncated({ file }, "the archive ends early.");
      size += chunk.value.length;
      if (!complete) parser.write(chunk.value);
      else if (!chunk.value.equals(Buffer.alloc(chunk.value.length)))
        failure ??= new Error("something follows its end.");
      if (failure) throw damaged(file, failure);
    }
    return queue.shift();
  };
  for (let event = await next(); event !== undefined; event = await next()) {
    if (typeof event !== "string") continue;
    yield {
      path: event,
      async *open(): AsyncGenerator<Buffer> {
        for (let data = await next(); Buffer.isBuffer(data); data = await next()) yield data;
      },
    };
  }
}

async function buffered(file: string, bytes: Bytes): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of bytes) {
    size += chunk.length;
    if (size > LIMITS.bufferedZipBytes) {
      const problem = `a zip over ${LIMITS.bufferedZipBytes / 2 ** 20} MiB cannot be read from a pipe or another archive.`;
      throw inputError("INPUT_OVER_LIMIT", { file }, problem, "Save it as a file of its own, and name that file.");
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** `source` is the path of a plain file, or else the zip's bytes. */
export async function* zipMembers(file: string, source: string | Bytes): AsyncGenerator<Member> {
  const { default: yauzl } = await import("yauzl");
  try {
    const zip = await (typeof source === "string"
      ? yauzl.openPromise(source)
      : yauzl.fromBufferPromise(await buffered(file, source)));
    for await (const entry of zip.eachEntry()) {
      if (entry.fileName.endsWith("/")) continue;
      yield {
        path: entry.fileName,
        async *open(): AsyncGenerator<Buffer> {
          try {
            if (entry.isEncrypted()) throw new Error("it has a password. Unpack it first.");
            let checksum = 0;
            for await (const chunk of await zip.openReadStreamPromise(entry)) {
              checksum = crc32(chunk, checksum);
              yield chunk;
            }
            if (checksum !== entry.crc32) throw new Error(`${entry.fileName} does not match its checksum.`);
          } catch (error) {
            throw damaged(file, error);
          }
        },
      };
    }
  } catch (error) {
    throw damaged(file, error);
  }
}
