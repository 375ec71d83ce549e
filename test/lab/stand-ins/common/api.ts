import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { Agent, request } from "node:https";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { die } from "./process.ts";

const ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

/** The Kubernetes API, with the rights of the pod's service account. */
export class Api {
  readonly #server: string;
  readonly #agent = new Agent({ keepAlive: true, ca: readFileSync(`${ACCOUNT}/ca.crt`) });

  constructor(server: string) {
    this.#server = server;
  }

  #open(method: string, path: string, body?: unknown): Promise<IncomingMessage> {
    const headers = {
      authorization: `Bearer ${readFileSync(`${ACCOUNT}/token`, "utf8")}`,
      "content-type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
    };
    // A connection may die unnoticed when the node's address moves or its link is cut.
    const timeout = path.includes("watch=") ? 35_000 : 10_000;
    return new Promise((resolve, reject) => {
      const outgoing = request(this.#server + path, { method, headers, timeout, agent: this.#agent }, resolve);
      outgoing.on("error", reject).on("timeout", () => outgoing.destroy(new Error(`${path} timed out`)));
      outgoing.end(body && JSON.stringify(body));
    });
  }

  /** Throws an error with a `status` unless the request succeeds or its status is in `tolerated`. */
  async send(method: string, path: string, body?: unknown, tolerated: number[] = []) {
    const response = await this.#open(method, path, body);
    const status = response.statusCode;
    const answer = await json(response).catch(() => ({ message: "the server could not find the requested resource" }));
    if (status < 300) return answer;
    if (tolerated.includes(status)) return undefined;
    throw Object.assign(new Error(`${method} ${path}: ${status} ${answer.message}`), { status });
  }

  /** Creates an object in a collection, or with `update` (a method) changes the one that is there. */
  async ensure(collection: string, object, update: "PATCH" | "PUT"): Promise<void> {
    const path = `${collection}/${object.metadata.name}`;
    const found = await this.send("GET", path, undefined, [404]);
    if (found) await this.send(update, path, { ...object, metadata: found.metadata });
    else await this.send("POST", collection, object);
  }

  async #follow(path: string, publish: (objects: unknown[]) => void): Promise<void> {
    const { items, metadata } = await this.send("GET", path);
    const objects = new Map(items.map((item) => [item.metadata.uid, item]));
    publish([...objects.values()]);
    for (let version = metadata.resourceVersion; ; ) {
      const query = `watch=1&timeoutSeconds=30&resourceVersion=${version}`;
      const response = await this.#open("GET", `${path}${path.includes("?") ? "&" : "?"}${query}`);
      for await (const line of createInterface({ input: response })) {
        const { type, object, code, message } = JSON.parse(line);
        if (!type) throw Object.assign(new Error(`watch ${path}: ${message}`), { status: code });
        if (type === "ERROR") return;
        version = object.metadata.resourceVersion;
        if (type === "DELETED") objects.delete(object.metadata.uid);
        else objects.set(object.metadata.uid, object);
        publish([...objects.values()]);
      }
    }
  }

  /**
   * Keeps a list for each path, under its key, and calls `onChange` once all are there. A kind that is forbidden or
   * not served at the start ends the process, as it does the real daemons when their caches do not fill.
   */
  async mirror(paths: Record<string, string>, onChange: () => unknown) {
    const lists = {};
    const giveUp = Date.now() + 5000;
    let filled = false;
    const keep = async (key: string, path: string, ready: () => void) => {
      const publish = (objects) => {
        lists[key] = objects;
        if (filled) onChange();
        ready();
      };
      for (;;) {
        await this.#follow(path, publish).catch((error) => {
          if (!filled && [403, 404].includes(error.status) && Date.now() > giveUp) die(error.message);
          console.error(error.message);
        });
        await sleep(500);
      }
    };
    await Promise.all(Object.entries(paths).map(([key, path]) => new Promise((ready) => void keep(key, path, ready))));
    filled = true;
    setImmediate(onChange);
    return lists;
  }
}
