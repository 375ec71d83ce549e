// Plain JavaScript without imports from npm: this runs before `npm ci` has.
import { accessSync, constants } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const CHECKOUT = resolve(fileURLToPath(import.meta.url), "../../..");
export const KUBERNETES_VERSION = "1.34";
export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "sdn-to-ovn-migrate");
export const KUBERNETES_PREFIX = join(CACHE, `kubernetes-${KUBERNETES_VERSION}`);
export const KUBERNETES_BIN = process.env.K8S_BIN || join(KUBERNETES_PREFIX, "bin");

export const IS_CI = process.env.CI === "true";
export const IS_ROOT = process.getuid?.() === 0;

/** The PATH of the tests: the pinned Kubernetes first, and the daemons that Debian keeps in sbin last. */
export const SEARCH_PATH = [KUBERNETES_BIN, process.env.PATH, "/usr/sbin", "/sbin"].filter(Boolean).join(delimiter);

/** The full path of a program, or undefined. */
export function findProgram(name) {
  const candidates = name.startsWith("/") ? [name] : SEARCH_PATH.split(delimiter).map((folder) => join(folder, name));
  return candidates.find((path) => {
    try {
      accessSync(path, constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

/** npm runs a script in the checkout, but relative paths mean the folder where the user typed the command. */
export function callerFolder(script) {
  const { npm_lifecycle_event: running, npm_package_json: manifest, INIT_CWD } = process.env;
  const direct = running === script && manifest === join(process.cwd(), "package.json");
  // With --prefix the user has named the checkout, and means that.
  return direct && INIT_CWD?.startsWith(CHECKOUT) ? INIT_CWD : process.cwd();
}
