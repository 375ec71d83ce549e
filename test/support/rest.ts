import { readdirSync, readFileSync, statSync } from "node:fs";
import { type Agent, request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { loadAll } from "js-yaml";
import pLimit from "p-limit";
import { waitFor } from "./wait.ts";

const CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const UID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;
/** What others refer to, by name or by UID, is created first. */
const LOAD_ORDER = ["Namespace", "Node", "Deployment", "DaemonSet", "StatefulSet", "ReplicaSet", "Service", "Pod"];

/** The objects of a YAML or JSON file, or of all the files in a folder, with Lists unpacked. */
export function readObjects(path: string) {
  if (statSync(path).isDirectory()) return readdirSync(path).flatMap((name) => readObjects(join(path, name)));
  return loadAll(readFileSync(path, "utf8")).flatMap((document) => document?.items ?? document ?? []);
}

/** A plain client of the Kubernetes API that shares no code with the one under test. */
export class Rest {
  readonly url: string;
  readonly #agent: Agent;
  readonly #resources = new Map();

  constructor(url: string, agent: Agent) {
    this.url = url;
    this.#agent = agent;
  }

  /** Gives any status. A PATCH is a JSON merge patch unless `contentType` says otherwise. */
  request(method: string, path: string, body?: unknown, contentType?: string) {
    const type = contentType ?? (method === "PATCH" ? "application/merge-patch+json" : "application/json");
    const payload = body === undefined ? "" : JSON.stringify(body);
    const headers = { "content-type": type, "content-length": Buffer.byteLength(payload) };
    return new Promise((resolve, reject) => {
      request(this.url + path, { method, agent: this.#agent, headers }, (response) => {
        const isJson = response.headers["content-type"]?.startsWith("application/json");
        text(response)
          .then((answer) => resolve({ status: response.statusCode, body: isJson ? JSON.parse(answer) : answer }))
          .catch(reject);
      })
        .on("error", reject)
        .end(payload);
    });
  }

  /** Gives the body of a request that has to succeed. */
  async send(method: string, path: string, body?: unknown, contentType?: string) {
    const answer = await this.request(method, path, body, contentType);
    if (answer.status >= 300)
      throw new Error(`${method} ${path}: ${answer.status} ${answer.body.message ?? answer.body}`);
    return answer.body;
  }

  get(path: string) {
    return this.send("GET", path);
  }

  async list(path: string) {
    return (await this.get(path)).items;
  }

  patch(path: string, patch: unknown) {
    return this.send("PATCH", path, patch);
  }

  async #resourceOf({ apiVersion, kind }) {
    const base = apiVersion === "v1" ? "/api/v1" : `/apis/${apiVersion}`;
    const key = `${apiVersion} ${kind}`;
    if (!this.#resources.has(key)) {
      const { resources } = await this.get(base);
      const found = resources.find((resource) => resource.kind === kind && !resource.name.includes("/"));
      if (!found) throw new Error(`The server has no ${key}`);
      const hasStatus = resources.some(({ name }) => name === `${found.name}/status`);
      this.#resources.set(key, { ...found, base, hasStatus });
    }
    return this.#resources.get(key);
  }

  async #collectionOf(object): Promise<string> {
    const { base, name, namespaced } = await this.#resourceOf(object);
    return `${base}${namespaced ? `/namespaces/${object.metadata.namespace ?? "default"}` : ""}/${name}`;
  }

  async pathOf(object): Promise<string> {
    return `${await this.#collectionOf(object)}/${object.metadata.name}`;
  }

  /** `query` is for example `?dryRun=All&fieldValidation=Strict`. */
  async create(object, query = "") {
    return this.send("POST", (await this.#collectionOf(object)) + query, object);
  }

  async remove(object) {
    return this.send("DELETE", await this.pathOf(object));
  }

  /** Creates an object, or merges it into the one that is there, status included. */
  async put(object) {
    const { uid, resourceVersion, creationTimestamp, generation, managedFields, ...metadata } = object.metadata;
    const fresh = { ...object, metadata };
    const path = await this.pathOf(object);
    const created = await this.request("POST", await this.#collectionOf(object), fresh);
    let stored = created.body;
    if (created.status >= 300) {
      // A Service that exists fails on its address, before its name is looked at.
      if ((await this.request("GET", path)).status !== 200) throw new Error(`${path}: ${created.body.message}`);
      stored = await this.patch(path, fresh);
    }
    if (!object.status || !(await this.#resourceOf(object)).hasStatus) return stored;
    return this.patch(`${path}/status`, { status: object.status });
  }

  /** Installs CRDs, given as objects, files or folders, and waits until they are served. */
  async installCrds(...sources): Promise<void> {
    const crds = sources.flatMap((source) => (typeof source === "string" ? readObjects(source) : source));
    for (const { status, ...crd } of crds) await this.put(crd);
    for (const { metadata, spec } of crds) {
      const apiVersion = `${spec.group}/${spec.versions.find(({ served }) => served).name}`;
      await waitFor(`${CRDS}/${metadata.name}`, () => this.#resourceOf({ apiVersion, kind: spec.names.kind }));
    }
  }

  /** Loads an export with its statuses, but for the kinds in `without`. References by UID follow to the new objects. */
  async load(source: string | object[], without: string[] = []): Promise<void> {
    const given = typeof source === "string" ? readObjects(source) : source;
    const objects = given.filter(({ kind }) => !without.includes(kind));
    const uids = new Map<string, string>();
    const limit = pLimit(8);
    const rank = ({ kind }) => (LOAD_ORDER.includes(kind) ? LOAD_ORDER.indexOf(kind) : LOAD_ORDER.length);
    for (let round = 0; round <= LOAD_ORDER.length; round++) {
      const batch = objects.filter((object) => rank(object) === round);
      await limit.map(batch, async (object) => {
        const stored = await this.put(JSON.parse(JSON.stringify(object).replace(UID, (uid) => uids.get(uid) ?? uid)));
        if (object.metadata.uid) uids.set(object.metadata.uid, stored.metadata.uid);
      });
    }
  }
}
