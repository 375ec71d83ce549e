import { spawn } from "node:child_process";
import { constants } from "node:os";

/** Runs a program on this terminal and gives its exit status, as a shell would. */
export function run(program, args, options = {}) {
  return new Promise((resolve) => {
    const child = spawn(program, args, { stdio: "inherit", ...options });
    // A terminal sends Ctrl-C to the child as well, and a second one would cut its clean-up short.
    const forward = (signal) => {
      if (signal !== "SIGINT" || !process.stdin.isTTY) child.kill(signal);
    };
    const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
    for (const signal of signals) process.on(signal, forward);
    const finish = (status) => {
      for (const signal of signals) process.off(signal, forward);
      resolve(status);
    };
    child.on("error", (error) => {
      console.error(`Cannot run ${program}: ${error.message}`);
      finish(127);
    });
    child.on("exit", (code, signal) => finish(code ?? 128 + constants.signals[signal]));
  });
}

/** Runs an installer with its output on stderr, so that stdout stays the command's own. */
export async function runInstaller(program, args, options = {}) {
  console.error(`> ${program} ${args.join(" ")}`);
  return (await run(program, args, { stdio: ["ignore", 2, 2], ...options })) === 0;
}
