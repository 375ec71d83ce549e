import { defineConfig } from "vitest/config";

const MINUTE = 60_000;

function tier(name: string, timeout: number, fileParallelism: boolean) {
  return {
    test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: timeout, hookTimeout: timeout, fileParallelism },
  };
}

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      tier("unit", 2 * MINUTE, true),
      tier("api", 10 * MINUTE, true),
      tier("release", 5 * MINUTE, false),
      tier("lab", 10 * MINUTE, false),
    ],
  },
});
