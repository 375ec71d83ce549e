import { run } from "../../../scripts/setup/run.js";
import { Lab } from "./lab.ts";
import { optionsFromEnvironment } from "./layout.ts";
import { buildLab, findLab, STANDING_LAB, sweep } from "./start.ts";

function runningLab(): Lab {
  const hosts = findLab(STANDING_LAB);
  if (!hosts?.pidOf("ext")) throw new Error("The lab is not up. Start it with `npm run lab -- up`.");
  return new Lab(hosts);
}

/** The verbs of `npm run lab`. Each gives the exit status. */
export const VERBS = {
  async up(): Promise<number> {
    if (findLab(STANDING_LAB)) console.error("Replacing the lab that is up.");
    await buildLab(STANDING_LAB, optionsFromEnvironment(), console.error);
    console.error(`The lab is up; logs are in ${STANDING_LAB}/HOST/log. Try: npm run lab -- exec kubectl get pods -A`);
    return 0;
  },

  async down(): Promise<number> {
    await findLab(STANDING_LAB)?.destroy();
    await sweep();
    console.error("The lab is down.");
    return 0;
  },

  exec(command: string[], cwd: string): Promise<number> {
    const lab = runningLab();
    const [file, ...args] = lab.workstation(command);
    return run(file, args, { cwd, env: { ...process.env, ...lab.environment } });
  },

  on([host, ...command]: string[]): Promise<number> {
    const [file, ...args] = runningLab().hosts.command(host, command);
    return run(file, args);
  },
};
