import { Agent, request } from "node:https";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { KubeConfig } from "@kubernetes/client-node";
import { pathOf } from "../../../src/model/objects/meta.ts";

export class ApiFailure extends Error {
  status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function urlOf({ apiVersion, plural }, name?: string, namespace?: string): string {
  const root = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
  return [root, namespace && `namespaces/${namespace}`, plural, name].filter(Boolean).join("/");
}

/**
 * The stand-in's own client, so that a fault in the tool's client cannot hide on both sides.
 * `path` is "name" or "namespace/name".
 */
export async function connect(kubeconfig: string, socketPath?: string) {
  const config = new KubeConfig();
  config.loadFromFile(kubeconfig);
  const options = {};
  await config.applyToHTTPSOptions(options);
  const agent = new Agent({ keepAlive: true, socketPath, ca: options.ca, cert: options.cert, key: options.key });
  const { server, skipTLSVerify } = config.getCurrentCluster();
  const mirrors = new Map();
  let closed = false;

  const open = (method, url, body?, type = "application/json") =>
    new Promise((resolve, reject) => {
      const headers = { ...options.headers, "content-type": type, "user-agent": "stand-in" };
      request(server + url, { method, headers, agent, rejectUnauthorized: !skipTLSVerify }, resolve)
        .on("error", (error) => reject(new ApiFailure(0, error.message)))
        .end(body && JSON.stringify(body));
    });

  async function call(method, url, body?, type?) {
    const response = await open(method, url, body, type);
    const chunks = await response.toArray().catch((error) => Promise.reject(new ApiFailure(0, error.message)));
    const text = Buffer.concat(chunks).toString();
    if (response.statusCode >= 400) throw new ApiFailure(response.statusCode, `${method} ${url}: ${text}`);
    return JSON.parse(text);
  }

  const at = (kind, path) => urlOf(kind, ...path.split("/").reverse());
  const unlessAbsent = (error) => (error.status === 404 ? undefined : Promise.reject(error));

  /** A controller has to see its own writes at once, or it would repeat them. */
  function noted(kind, object) {
    mirrors.get(urlOf(kind))?.update(object);
    return object;
  }

  /** Keeps a kind's objects up to date, and reports every version of each: `onChange(after, before)`. */
  async function mirror(kind, onChange) {
    const objects = new Map();
    const versions = new Map();
    function update(object, gone = false) {
      const path = pathOf(object);
      const version = Number(object.metadata.resourceVersion);
      if (version <= versions.get(path)) return;
      versions.set(path, version);
      const before = objects.get(path);
      if (gone) objects.delete(path);
      else objects.set(path, object);
      onChange(gone ? undefined : object, before);
    }
    async function relist() {
      const { items, metadata } = await call("GET", urlOf(kind));
      const listed = new Set(items.map(pathOf));
      for (const [path, object] of objects) {
        if (!listed.has(path)) update({ metadata: { ...object.metadata, ...metadata } }, true);
      }
      for (const item of items) update(item);
      return metadata.resourceVersion;
    }
    async function follow(first) {
      for (let from = first; !closed; from = undefined) {
        try {
          await watch(kind, from ?? (await relist()), (type, object) => update(object, type === "DELETED"));
        } catch {
          await sleep(100);
        }
      }
    }
    mirrors.set(urlOf(kind), { update });
    void follow(await relist());
    return objects;
  }

  async function watch(kind, from, onEvent) {
    const response = await open("GET", `${urlOf(kind)}?watch=1&resourceVersion=${from}`);
    if (response.statusCode !== 200) throw new ApiFailure(response.resume().statusCode, "no watch");
    for await (const line of createInterface({ input: response })) {
      const { type, object } = JSON.parse(line);
      if (type !== "ERROR") onEvent(type, object);
    }
  }

  return {
    call,
    mirror,
    watch,
    get: (kind, path) => call("GET", at(kind, path)).catch(unlessAbsent),
    list: async (kind, namespace?) =>
      (await call("GET", urlOf(kind, undefined, namespace)).catch(unlessAbsent))?.items ?? [],
    async create(kind, object) {
      const whole = { apiVersion: kind.apiVersion, kind: kind.kind, ...object };
      return noted(kind, await call("POST", urlOf(kind, undefined, object.metadata.namespace), whole));
    },
    async patch(kind, path, patch, subresource = "") {
      return noted(kind, await call("PATCH", at(kind, path) + subresource, patch, "application/merge-patch+json"));
    },
    /** A forced server-side apply: who owns a field decides whether it outlives the operator's next write. */
    async apply(kind, object, manager = "cluster-network-operator/operconfig") {
      const url = `${at(kind, pathOf(object))}?force=true&fieldManager=${manager}`;
      const whole = { apiVersion: kind.apiVersion, kind: kind.kind, ...object };
      return noted(kind, await call("PATCH", url, whole, "application/apply-patch+yaml"));
    },
    remove: (kind, path) => call("DELETE", `${at(kind, path)}?gracePeriodSeconds=0`).catch(unlessAbsent),
    close() {
      closed = true;
      agent.destroy();
    },
  };
}
