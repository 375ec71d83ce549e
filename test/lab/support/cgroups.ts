import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

/** A cgroup of this name below this process's own, in each cgroup v1 hierarchy. */
export function cgroupsNamed(name: string): string[] {
  return readFileSync("/proc/self/cgroup", "utf8")
    .trim()
    .split("\n")
    .flatMap((line) => {
      const [, controllers, path] = line.split(":");
      const mount = join("/sys/fs/cgroup", controllers.replace("name=", "") || "unified");
      return existsSync(join(mount, path)) ? [join(mount, path, name)] : [];
    });
}

export function makeCgroup(path: string): void {
  mkdirSync(path, { recursive: true });
  for (const file of ["cpuset.cpus", "cpuset.mems"].filter((name) => existsSync(join(path, name)))) {
    writeFileSync(join(path, file), readFileSync(join(dirname(path), file)));
  }
  // By default all the processes in here would together weigh as much as one outside.
  if (existsSync(join(path, "cpu.shares"))) writeFileSync(join(path, "cpu.shares"), "16384");
}

export function removeCgroup(path: string): void {
  if (!existsSync(path)) return;
  for (const entry of readdirSync(path, { withFileTypes: true })) {
    if (entry.isDirectory()) removeCgroup(join(path, entry.name));
  }
  rmdirSync(path);
}
