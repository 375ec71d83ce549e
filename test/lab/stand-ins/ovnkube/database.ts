import type { Socket } from "node:net";
import { encode, type Rows } from "./rows.ts";

export const TABLES = [
  ...["ACL", "Address_Set", "Port_Group", "Load_Balancer", "Load_Balancer_Group", "Logical_Switch"],
  ...["Logical_Switch_Port", "Logical_Router", "Logical_Router_Port", "Logical_Router_Policy"],
  ...["Logical_Router_Static_Route", "NAT", "Gateway_Chassis", "Static_MAC_Binding"],
];

/** One transaction, on a connection of its own. */
export function transact(socket: Socket, operations: object[]): Promise<object[]> {
  return new Promise((resolve, reject) => {
    let received = "";
    socket.setTimeout(20_000, () => socket.destroy());
    socket.on("error", reject).on("close", () => reject(new Error("The northbound database hung up.")));
    socket.setEncoding("utf8").on("data", (text) => {
      received += text;
      let reply: { result?: object[]; error?: unknown };
      try {
        reply = JSON.parse(received);
      } catch {
        return; // The rest is still to come.
      }
      const failure = reply.error ?? reply.result.find((result) => result?.error);
      if (failure) reject(new Error(`Northbound transaction failed: ${JSON.stringify(failure)}`));
      else resolve(reply.result);
      socket.end();
    });
    socket.write(JSON.stringify({ id: 0, method: "transact", params: ["OVN_Northbound", ...operations] }));
  });
}

/** Writes what differs from its last write. Like the real master, it does not notice what others change. */
export class Northbound {
  readonly #connect: () => Socket;
  #written?: Map<string, { table: string; text?: string }>;

  constructor(connect: () => Socket) {
    this.#connect = connect;
  }

  async #existing() {
    const selects = TABLES.map((table) => ({ op: "select", table, where: [], columns: ["_uuid"] }));
    const results = await transact(this.#connect(), selects);
    return new Map(results.flatMap(({ rows }, index) => rows.map(({ _uuid }) => [_uuid[1], { table: TABLES[index] }])));
  }

  async write(rows: Rows): Promise<void> {
    const before = this.#written ?? (await this.#existing());
    this.#written = undefined;
    const where = (uuid: string) => [["_uuid", "==", ["uuid", uuid]]];
    const operations = [...before]
      .filter(([uuid]) => !rows.all.has(uuid))
      .map(([uuid, { table }]) => ({ op: "delete", table, where: where(uuid) }));
    const after = new Map();
    for (const [uuid, { table, row: columns }] of rows.all) {
      const row = Object.fromEntries(Object.entries(columns).map(([name, value]) => [name, encode(value)]));
      const text = JSON.stringify(row);
      after.set(uuid, { table, text });
      if (!before.has(uuid)) operations.push({ op: "insert", table, uuid, row });
      else if (before.get(uuid).text !== text) operations.push({ op: "update", table, where: where(uuid), row });
    }
    if (operations.length > 0) await transact(this.#connect(), operations);
    this.#written = after;
  }
}
