// Paces V8's garbage collector, which by itself lets the heap grow to four times what is live: past 1 GiB on the largest clusters.
import { getHeapStatistics, setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

const GROWTH_PERCENT = { usual: 20, reading: 100 };
/** A smaller heap is not worth a pause. */
const LARGE_HEAP_BYTES = 2 ** 27;

export function limitHeapGrowth(percent = GROWTH_PERCENT.usual): void {
  setFlagsFromString(`--heap-growing-percent=${percent}`);
}

/** Nearly all that reaches the old heap while a cluster is read stays there, so to collect it often would free nothing. */
export async function whileHeapFills<T>(read: () => Promise<T>): Promise<T> {
  limitHeapGrowth(GROWTH_PERCENT.reading);
  try {
    return await read();
  } finally {
    limitHeapGrowth();
  }
}

/** For the moment when much has just become garbage. The next work then reuses that memory, and does not add to it. */
export function collectGarbage(): void {
  if (getHeapStatistics().used_heap_size < LARGE_HEAP_BYTES) return;
  setFlagsFromString("--expose-gc");
  runInNewContext("gc()");
}
