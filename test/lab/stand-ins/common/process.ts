import { execFile, spawn } from "node:child_process";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

export function die(message: string): never {
  console.error(message);
  process.exit(1);
}

export function run([file, ...args]: string[], input = "", env = {}): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = execFile(file, args, { env: { ...process.env, ...env } }, (error, stdout) =>
      error ? reject(new Error(error.message + stdout)) : resolve(stdout.trim()),
    );
    child.stdin.on("error", () => {}).end(input);
  });
}

export const sh = (script: string) => run(["bash", "-ec", script]);

/** Runs `ip` commands, one a line, in one process. */
export const ip = (lines: string[]) => run(["ip", "-batch", "-"], lines.join("\n"));

/** Runs a daemon that lives as long as this process does, and the other way round. */
export function supervise([file, ...args]: string[]): void {
  const child = spawn(file, args, { stdio: "inherit" });
  child.on("exit", (code, signal) => die(`${file} ended with ${signal ?? code}`));
  process.on("exit", () => child.kill());
}

/** Tries until `attempt` gives something truthy. Ends the process after the deadline, as the real scripts do. */
export async function until<T>(what: string, attempt: () => T | Promise<T>, seconds = 400): Promise<T> {
  const started = Date.now();
  for (let round = 0; ; round++) {
    let reason = "";
    try {
      const result = await attempt();
      if (result) return result;
    } catch (error) {
      reason = `: ${error.message}`;
    }
    if (round % 20 === 5) console.error(`Waiting for ${what}${reason}`);
    if (Date.now() - started > seconds * 1000) die(`error: ${what} did not come up, exiting`);
    await sleep(Math.min(20 + round * 10, 500));
  }
}

/** Turns `pass` into a function that asks for another pass. Passes never overlap, and one that fails is repeated. */
export function reconciler(pass: () => Promise<void>): () => Promise<void> {
  let last = Promise.resolve();
  let next: Promise<void> | undefined;
  const request = () => {
    next ??= last.then(async () => {
      await sleep(10);
      last = next;
      next = undefined;
      await pass().catch((error) => {
        console.error(error.message);
        setTimeout(request, 500);
      });
    });
    return next;
  };
  return request;
}

/** Wraps `apply`, so that it is skipped when its value is the one that it last succeeded with. */
export function whenChanged<T>(apply: (value: T) => Promise<unknown>): (value: T) => Promise<void> {
  let applied: string;
  return async (value) => {
    const text = JSON.stringify(value);
    if (text === applied) return;
    applied = undefined;
    await apply(value);
    applied = text;
  };
}

function answers(host: string, port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ host, port, timeout: 1500 });
    const finish = (result: boolean) => () => {
      socket.destroy();
      resolve(result);
    };
    socket.on("connect", finish(true)).on("error", finish(false)).on("timeout", finish(false));
  });
}

/** Keeps the set of those `targets` that accept connections. One leaves it at its third failure in a row. */
export function watchReachable(targets: () => string[], port: number, onChange: () => unknown): Set<string> {
  const reachable = new Set<string>();
  const failures = new Map<string, number>();
  const check = async (host: string) => {
    const was = reachable.has(host);
    failures.set(host, (await answers(host, port)) ? 0 : (failures.get(host) ?? 0) + 1);
    if (failures.get(host) === 0) reachable.add(host);
    if (failures.get(host) >= 3) reachable.delete(host);
    if (was !== reachable.has(host)) onChange();
  };
  setInterval(() => targets().forEach(check), 1000);
  return reachable;
}

/** Runs the verb named by the first argument. */
export async function main(verbs: Record<string, () => Promise<void>>): Promise<void> {
  // PID 1 of a container has no default handler.
  process.on("SIGTERM", () => process.exit(0));
  const verb = verbs[process.argv[2]] ?? die(`invalid command ${process.argv[2]}`);
  await verb().catch((error) => die(error.message));
}
