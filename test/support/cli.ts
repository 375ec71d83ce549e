import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { constants } from "node:os";
import { join } from "node:path";
import { CHECKOUT } from "./tiers.ts";

export const MIGRATE = join(CHECKOUT, "bin/migrate.js");

export interface Result {
  /** As a shell gives it: 128 plus the signal's number for a process that was killed. */
  status: number;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  cwd?: string;
  /** Added to this process's environment. */
  env?: Record<string, string | undefined>;
  input?: string | Buffer;
}

export interface Running {
  child: ChildProcessWithoutNullStreams;
  done: Promise<Result>;
  /** Resolves once stdout or stderr matches; rejects if the process ends first. */
  printed(pattern: RegExp): Promise<void>;
}

/** Starts any program and collects its output. */
export function startProgram([file, ...args]: string[], { cwd, env, input }: RunOptions = {}): Running {
  const child = spawn(file, args, { cwd, env: { ...process.env, ...env } });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  // A program may end without reading its input.
  child.stdin.on("error", () => {}).end(input);
  const done = new Promise<Result>((resolve, reject) => {
    child.on("error", reject);
    child.on("close", (code, signal) => resolve({ status: code ?? 128 + constants.signals[signal], ...output }));
  });
  const printed = (pattern: RegExp) =>
    new Promise<void>((resolve, reject) => {
      const look = () => (pattern.test(output.stdout) || pattern.test(output.stderr)) && resolve();
      look();
      child.stdout.on("data", look);
      child.stderr.on("data", look);
      done.then(() => reject(new Error(`It ended without printing ${pattern}:\n${output.stderr}`)), reject);
    });
  return { child, done, printed };
}

/** Runs a program that has to succeed, and gives its stdout. */
export async function outputOf(command: string[], options: RunOptions = {}): Promise<string> {
  const { status, stdout, stderr } = await startProgram(command, options).done;
  if (status !== 0) throw new Error(`${command.join(" ")} exited ${status}: ${stderr || stdout}`);
  return stdout;
}

/** Starts `migrate`, for a test that signals it. It never sees the kubeconfig of whoever runs the tests. */
export function startMigrate(args: string[], options: RunOptions = {}): Running {
  const env = { KUBECONFIG: "/nonexistent/kubeconfig", KUBERNETES_SERVICE_HOST: undefined, ...options.env };
  return startProgram([process.execPath, MIGRATE, ...args], { ...options, env });
}

export function migrate(args: string[], options: RunOptions = {}): Promise<Result> {
  return startMigrate(args, options).done;
}
