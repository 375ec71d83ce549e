import { run } from "./process.ts";

export interface Chain {
  table: string;
  name: string;
  /** Built-in chains that jump here, each with the match of that jump, if any. */
  from?: string[];
  rules?: string[];
  /** The rules are an administrator's, and stay. */
  foreign?: boolean;
}

/** Makes these chains hold these rules, and leaves all others alone. */
export async function syncChains(chains: Chain[]): Promise<void> {
  const tables = new Map((await run(["iptables-save"])).split(/^\*/m).map((part) => [part.split("\n")[0], part]));
  const lines = [...new Set(chains.map(({ table }) => table))].flatMap((table) => {
    const saved = tables.get(table) ?? "";
    const ours = chains.filter((chain) => chain.table === table);
    const hasJump = (source: string, name: string) =>
      new RegExp(`^-A ${source.split(" ")[0]} .*-j ${name}$`, "m").test(saved);
    return [
      `*${table}`,
      ...ours.filter(({ name, foreign }) => !foreign || !saved.includes(`:${name} `)).map(({ name }) => `:${name} -`),
      ...ours.flatMap(({ name, from = [], rules = [] }) => [
        ...from.filter((source) => !hasJump(source, name)).map((source) => `-I ${source} -j ${name}`),
        ...rules.map((rule) => `-A ${name} ${rule}`),
      ]),
      "COMMIT",
    ];
  });
  await run(["iptables-restore", "--noflush"], `${lines.join("\n")}\n`);
}
