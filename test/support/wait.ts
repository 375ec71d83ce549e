import { setTimeout as sleep } from "node:timers/promises";

/** Calls `attempt` until it gives something truthy without throwing, and returns that. */
export async function waitFor<T>(
  what: string,
  attempt: () => T | Promise<T>,
  { seconds = 120, everyMs = 250 } = {},
): Promise<NonNullable<T>> {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    let last = "";
    try {
      const result = await attempt();
      if (result) return result;
    } catch (error) {
      last = `: ${error instanceof Error ? error.message : error}`;
    }
    if (Date.now() > deadline) throw new Error(`Waited ${seconds} s for ${what}${last}`);
    await sleep(everyMs);
  }
}
