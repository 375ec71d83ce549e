import { once } from "node:events";
import { type Cidr, parseCidr } from "../model/addresses.ts";
import { UserError } from "../model/errors.ts";
import type { Io } from "../model/io.ts";
import { count } from "../model/text.ts";
import { startListener } from "../verify/listener.ts";
import type { CommonOptions, Outcome } from "./options.ts";

interface ListenOptions extends CommonOptions {
  readonly address: string;
  readonly port: number;
  readonly reach?: readonly string[];
}

function network(text: string): Cidr {
  const cidr = parseCidr(text);
  if (cidr) return cidr;
  throw new UserError("BAD_NETWORK", {
    summary: `--reach: "${text}" is not an IPv4 network.`,
    fix: "Give the pod network and the nodes' network, such as --reach 10.128.0.0/14 192.0.2.0/24.",
  });
}

export async function run({ address, port, reach = [] }: ListenOptions, io: Io): Promise<Outcome> {
  let events = 0;
  const onEvent = (line: string): void => {
    events++;
    io.info(`${new Date().toISOString()} ${line}`);
  };
  const server = await startListener({ address, port, reach: reach.map(network), onEvent });
  const stopped = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
  io.info(
    `Listening on ${address}:${port}. Name this host and port as verify.listener in migrate.yaml. Ctrl-C stops it.`,
  );
  await stopped;
  server.close();
  return { json: { events }, text: `Stopped after ${count(events, "event")}.` };
}
