import { existsSync } from "node:fs";
import { join } from "node:path";
import { type Command, CommanderError } from "commander";
import { EXIT, messageOf, systemCode, UserError } from "../model/errors.ts";
import { printable } from "../model/text.ts";
import { limitHeapGrowth } from "./heap.ts";
import { hanging, paint, Terminal } from "./io.ts";
import { type CommonOptions, DEFAULT_PLAN_DIR, type Outcome, type Place } from "./options.ts";
import { buildProgram, type Perform } from "./program.ts";

limitHeapGrowth();

const io = new Terminal();

function printJson(document: unknown): void {
  // JSON leaves these unescaped, and a terminal would act on them.
  process.stdout.write(`${printable(JSON.stringify(document, null, 2))}\n`);
}

function sound(alarm: string | undefined, stream: NodeJS.WriteStream): void {
  if (alarm) stream.write(`${paint(["bold", "red"], alarm, stream)}\n\n`);
}

function present({ json, text, alarm, next, exit }: Outcome, { output }: CommonOptions): void {
  io.progress(undefined);
  sound(alarm, output === "text" ? process.stdout : process.stderr);
  if (output === "json") printJson(json);
  else if (text) process.stdout.write(`${text}\n`);
  if (next) (output === "text" ? process.stdout : process.stderr).write(`\nNext: ${printable(next)}\n`);
  process.exitCode = exit ?? EXIT.done;
}

function asUserError(error: unknown): UserError {
  if (error instanceof UserError) return error;
  return new UserError("INTERNAL", {
    summary: `migrate hit a fault of its own: ${messageOf(error)}`,
    detail: process.env.MIGRATE_DEBUG && error instanceof Error ? error.stack : undefined,
    fix: "`migrate status` says where things stand. Please report this, with the output under MIGRATE_DEBUG=1.",
    exit: EXIT.failed,
  });
}

/** Whatever else went wrong, an outage is the news. Only commands that deal with a run ask the cluster about it. */
async function alarmFor(command: Command): Promise<string | undefined> {
  const options = command.opts<Place & { out?: string; from?: string[] }>();
  const plan = options.plan ?? (command.name() === "plan" ? options.out : undefined) ?? DEFAULT_PLAN_DIR;
  const asksCluster = ["apply", "rollback", "finalize", "verify"].includes(command.name()) && !options.from;
  if (!asksCluster && !existsSync(join(plan, "journal.json"))) return undefined;
  return (await import("./status-read.ts")).findAlarm({ ...options, plan }, asksCluster);
}

function fail(error: unknown, output: string, alarm?: string): void {
  const { code, message, detail, fix, exit } = asUserError(error);
  io.progress(undefined);
  sound(alarm, process.stderr);
  const headline = exit === EXIT.interrupted ? message : `Error: ${message}`;
  process.stderr.write(`${paint("red", hanging(headline), process.stderr)}\n`);
  if (detail) io.info(detail.replace(/^/gm, "  "));
  io.info(hanging(fix));
  if (output === "json") printJson({ ok: false, alarm, error: { code, message, detail, fix } });
  process.exitCode = exit;
}

const perform: Perform = async (load, command) => {
  const options = command.opts<CommonOptions>();
  try {
    present(await (await load()).run(options as never, io, command.args), options);
  } catch (error) {
    fail(error, options.output, await alarmFor(command));
  }
};

async function main(args: string[]): Promise<void> {
  const program = buildProgram(perform);
  try {
    const chosen = args.length === 0 && io.interactive ? await (await import("./assistant.ts")).offer(io) : args;
    if (chosen) await program.parseAsync(chosen, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.usage;
    else fail(error, "text");
  }
}

// A reader that goes away, as `head` or a dropped terminal does, must not end a run in mid-step.
for (const stream of [process.stdout, process.stderr]) {
  stream.on("error", (error) => {
    if (systemCode(error) !== "EPIPE" && systemCode(error) !== "EIO") process.exitCode = EXIT.failed;
  });
}
// A run adds its own listener, which stops at a safe point.
process.on("SIGINT", () => {
  if (process.listenerCount("SIGINT") === 1) process.exit(EXIT.interrupted);
});
await main(process.argv.slice(2));
