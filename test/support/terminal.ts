import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { shellWord } from "../../src/model/text.ts";
import { MIGRATE, outputOf } from "./cli.ts";
import { program } from "./tiers.ts";
import { waitFor } from "./wait.ts";

/** Runs `migrate` on a real pseudo-terminal, in a tmux server of its own. Needs `lacks({ programs: ["tmux"] })`. */
export async function onTerminal(args: string[], { cwd = process.cwd(), env = {} as Record<string, string> } = {}) {
  const folder = mkdtempSync(join(tmpdir(), "terminal-"));
  const tmux = (...words: string[]) =>
    outputOf([program("tmux"), "-u", "-f", "/dev/null", "-S", join(folder, "socket"), ...words]);
  const variables = Object.entries({ KUBECONFIG: "/nonexistent/kubeconfig", ...env }).map(
    ([name, value]) => `${name}=${value}`,
  );
  const command = ["env", "-u", "KUBERNETES_SERVICE_HOST", ...variables, process.execPath, MIGRATE, ...args]
    .map(shellWord)
    .join(" ");
  // The shell outlives Ctrl-C to print the status, then keeps the screen until it is closed.
  await tmux(
    "new-session",
    "-d",
    "-x",
    "120",
    "-y",
    "50",
    "-c",
    cwd,
    "sh",
    "-c",
    `trap : INT; ${command}; echo "[exit $?]"; sleep 600`,
  );

  /** All that was printed, or with `colours` its escape sequences too. */
  const screen = (colours = false) => tmux("capture-pane", "-p", "-J", "-S", "-", ...(colours ? ["-e"] : []));
  const shows = (pattern: RegExp) =>
    waitFor(
      `the terminal to show ${pattern}`,
      async () => {
        const text = await screen();
        if (pattern.test(text)) return text;
        throw new Error(text.trimEnd());
      },
      { everyMs: 100 },
    );
  return {
    screen,
    shows,
    /** Keys by tmux's names: Enter, Down, C-c. */
    press: (...keys: string[]) => tmux("send-keys", ...keys),
    type: (text: string) => tmux("send-keys", "-l", text),
    status: async () => Number(/\[exit (\d+)\]/.exec(await shows(/\[exit \d+\]/))?.[1]),
    async close() {
      await tmux("kill-server");
      rmSync(folder, { recursive: true });
    },
  };
}
