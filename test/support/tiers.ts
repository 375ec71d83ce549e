import { existsSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, findProgram, IS_CI } from "../../scripts/setup/places.js";
import { obstacles } from "../../scripts/setup/programs.js";

export { CHECKOUT, KUBERNETES_BIN, SEARCH_PATH } from "../../scripts/setup/places.js";

/** A path in the folder of recordings, field files and upstream CRDs that may lie beside the checkout. */
export function shared(...parts: string[]): string {
  return join(CHECKOUT, "../shared", ...parts);
}

/** The full path of a program that `lacks` has vouched for. */
export function program(name: string): string {
  const path = findProgram(name);
  if (!path) throw new Error(`${name} is not installed; \`npm test\` installs it.`);
  return path;
}

export interface Needs {
  /** The shared folder, or this path in it. */
  shared?: boolean | string;
  programs?: string[];
  tier?: "api" | "lab";
}

const said = new Set<string>();

/**
 * For `describe.skipIf(lacks({ shared: true }))`: says what is missing. With CI=true a missing program throws.
 * The shared folder is no part of the project, so its absence never does.
 */
export function lacks(needs: Needs): boolean {
  const reasons: string[] = [
    ...(needs.programs ?? []).filter((name) => !findProgram(name)).map((name) => `${name} is not installed`),
    ...(needs.tier ? obstacles(needs.tier) : []),
  ];
  if (IS_CI && reasons.length > 0) throw new Error(`With CI=true nothing may be skipped, but ${reasons.join("; ")}.`);
  const wanted = typeof needs.shared === "string" ? needs.shared : "";
  if (needs.shared && !existsSync(shared(wanted))) reasons.push(`${join("../shared", wanted)} is absent`);

  const message = `Skipping tests: ${reasons.join("; ")}.\n`;
  if (reasons.length > 0 && !said.has(message)) process.stderr.write(message);
  said.add(message);
  return reasons.length > 0;
}
