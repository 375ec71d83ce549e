export type Bytes = AsyncIterable<Buffer>;

/** The first `length` bytes or more, and the same stream from its start. */
export async function peek(bytes: Bytes, length: number): Promise<{ head: Buffer; bytes: Bytes }> {
  const rest = bytes[Symbol.asyncIterator]();
  const chunks: Buffer[] = [];
  for (let size = 0; size < length; ) {
    const next = await rest.next();
    if (next.done) break;
    chunks.push(next.value);
    size += next.value.length;
  }
  const head = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
  async function* again(): AsyncGenerator<Buffer> {
    if (head.length > 0) yield head;
    for (let next = await rest.next(); !next.done; next = await rest.next()) yield next.value;
  }
  return { head, bytes: again() };
}

/** Shows each chunk to `watch` on its way. */
export async function* watched(bytes: Bytes, watch: (chunk: Buffer) => void): AsyncGenerator<Buffer> {
  for await (const chunk of bytes) {
    watch(chunk);
    yield chunk;
  }
}

export async function drain(bytes: Bytes): Promise<void> {
  for await (const _ of bytes);
}
