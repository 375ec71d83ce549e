import { once } from "node:events";
import { connect, createServer, type Server, type Socket } from "node:net";
import { type Cidr, contains, formatIp, parseIp } from "../model/addresses.ts";
import { messageOf, systemCode, UserError } from "../model/errors.ts";
import type { Outcome } from "../model/evidence.ts";

const IDLE_MS = 40_000;
const LONGEST_REQUEST = 100;
const MOST_CONNECTIONS = 1024;

export interface ListenerOptions {
  readonly address: string;
  readonly port: number;
  /** The networks that it will connect into on request. Anything wider would make it a port scanner for strangers. */
  readonly reach: readonly Cidr[];
  onEvent(line: string): void;
}

function attempt(host: string, port: number, seconds: number): Promise<Outcome> {
  return new Promise((resolve) => {
    const socket = connect({ host, port, timeout: seconds * 1000 });
    const end = (outcome: Outcome): void => {
      socket.destroy();
      resolve(outcome);
    };
    socket.on("connect", () => end("open"));
    socket.on("timeout", () => end("dropped"));
    socket.on("error", (error) => end(systemCode(error) === "ECONNREFUSED" ? "refused" : "unreachable"));
  });
}

async function answer(request: string, { reach, onEvent }: ListenerOptions): Promise<string> {
  const [, host = "", port, seconds] = /^reach ([1-9][\d.]+) ([1-9]\d{0,4}) ([1-9]|[12]\d|30)$/.exec(request) ?? [];
  const address = parseIp(host);
  if (address === undefined || Number(port) > 65535 || !reach.some((range) => contains(range, address)))
    return "declined";
  const outcome = await attempt(formatIp(address), Number(port), Number(seconds));
  onEvent(`tried ${host}:${port}: ${outcome}`);
  return outcome;
}

/** Says `source ADDRESS`. To the one request, `reach ADDRESS PORT SECONDS`, it answers `reach OUTCOME`. */
function serve(socket: Socket, options: ListenerOptions): void {
  const source = socket.remoteAddress?.replace(/^::ffff:/, "");
  let request = "";
  options.onEvent(`connection from ${source}`);
  socket.on("error", () => socket.destroy());
  socket.setTimeout(IDLE_MS, () => socket.destroy());
  socket.write(`source ${source}\n`);
  socket.on("data", function read(chunk: Buffer): void {
    request += chunk.toString("latin1");
    if (!request.includes("\n") && request.length <= LONGEST_REQUEST) return;
    socket.off("data", read);
    void answer(request.trim(), options).then((outcome) => socket.end(`reach ${outcome}\n`));
  });
}

export async function startListener(options: ListenerOptions): Promise<Server> {
  const server = createServer((socket) => serve(socket, options));
  server.maxConnections = MOST_CONNECTIONS;
  try {
    await once(server.listen(options.port, options.address), "listening");
  } catch (error) {
    throw new UserError("LISTEN_FAILED", {
      summary: `Cannot listen on ${options.address}:${options.port}.`,
      detail: messageOf(error),
      fix: "Choose an address of this host with --address, and a free port with --port.",
    });
  }
  return server;
}
