import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startProgram } from "../../support/cli.ts";

export interface Seconds {
  wall: number;
  /** Of all threads, so the garbage collector's work on other cores counts. */
  cpu: number;
}

export interface Cost extends Seconds {
  /** Peak resident memory. */
  mebibytes: number;
}

export function timed<T>(work: () => T): [T, Seconds] {
  const [began, used] = [performance.now(), process.cpuUsage()];
  const result = work();
  const { user, system } = process.cpuUsage(used);
  return [result, { wall: (performance.now() - began) / 1000, cpu: (user + system) / 1e6 }];
}

/** Runs Node with the arguments, in a process of its own that reports what it used as it exits. */
export async function measureNode(folder: string, args: string[], statuses = [0]): Promise<Cost> {
  const report = join(folder, "usage.json");
  const hook = `import { writeFileSync } from "node:fs"; import { isMainThread } from "node:worker_threads";
    if (isMainThread) process.on("exit", () => writeFileSync(${JSON.stringify(report)}, JSON.stringify(process.resourceUsage())));`;
  const started = performance.now();
  const command = [process.execPath, "--import", `data:text/javascript,${encodeURIComponent(hook)}`, ...args];
  const { status, stderr } = await startProgram(command).done;
  const wall = (performance.now() - started) / 1000;
  if (!statuses.includes(status)) throw new Error(`${args.join(" ")} exited ${status}: ${stderr}`);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(readFileSync(report, "utf8"));
  return { wall, cpu: (userCPUTime + systemCPUTime) / 1e6, mebibytes: maxRSS / 1024 };
}

export function printCost(name: string, { wall, cpu, mebibytes }: Cost): void {
  const figures = [`${wall.toFixed(1)} s`, `${cpu.toFixed(1)} s CPU`, `${mebibytes.toFixed(0)} MiB`];
  console.log(name.padEnd(44) + figures.map((figure) => figure.padStart(14)).join(""));
}

export function printRatio(name: string, cost: Seconds, base: Seconds, most: number): void {
  const [wall, cpu] = [cost.wall / base.wall, cost.cpu / base.cpu];
  console.log(`${name}: ${wall.toFixed(2)}x in time, ${cpu.toFixed(2)}x in CPU (target: at most ${most}x)`);
}
