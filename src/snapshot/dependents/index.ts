import { sortedBy } from "../../model/collections.ts";
import { type Dependent, type Mention, PARTS, type Part } from "../../model/dependents.ts";
import { isRecord, type JsonObject } from "../../model/json.ts";
import type { Kind } from "../../model/kinds.ts";
import { TOOL_LABEL } from "../../model/names.ts";
import { namespaceOfRef, type ResourceType } from "../../model/objects/meta.ts";
import * as s from "../fields/shape.ts";
import { listAt, within } from "../unchecked.ts";
import { isReleases, mentionsIn, podSpecOf } from "./subjects.ts";

/** Whoever reads a ConfigMap decides what its words mean. Dashboards are found by label, with no reference. */
const MEANT: Record<"unused" | "pod" | "host", readonly Part[]> = {
  unused: ["monitoring"],
  pod: ["monitoring", "file", "annotation", "plugin"],
  host: PARTS,
};

export const savedDependent = s.struct<Dependent>({
  object: s.must(s.text),
  apiVersion: s.must(s.text),
  nodeSelector: s.textMap,
  mentions: s.must(
    s.list(
      s.struct<Mention>({
        part: s.must(s.oneOf(...PARTS)),
        name: s.must(s.text),
        field: s.must(s.text),
        vip: s.flag,
        setting: s.struct({ container: s.text, key: s.must(s.text) }),
      }),
    ),
  ),
});

function configMapsOf(spec: JsonObject): unknown[] {
  const containers = [...listAt(spec, "initContainers"), ...listAt(spec, "containers")];
  return [
    ...listAt(spec, "volumes")
      .flatMap((volume) => [volume, ...listAt(volume, "projected", "sources")])
      .map((source) => within(source, "configMap", "name")),
    ...containers.flatMap((container) => [
      ...listAt(container, "envFrom").map((source) => within(source, "configMapRef", "name")),
      ...listAt(container, "env").map((variable) => within(variable, "valueFrom", "configMapKeyRef", "name")),
    ]),
  ].filter(Boolean);
}

function selectorOf(kind: Kind | undefined, raw: JsonObject): Record<string, string> | undefined {
  const role = kind === "MachineConfig" && within(raw, "metadata", "labels", "machineconfiguration.openshift.io/role");
  if (typeof role === "string") return { [`node-role.kubernetes.io/${role}`]: "" };
  const selector = within(podSpecOf(kind, raw) ?? raw.spec, "nodeSelector");
  const labels = within(selector, "matchLabels") ?? selector;
  const isMap = isRecord(labels) && Object.values(labels).every((value) => typeof value === "string");
  return isMap ? s.textMap(labels) : undefined;
}

/** An old revision, or a pod or a job that has ended. */
function isOver(kind: Kind | undefined, raw: JsonObject, owned: boolean): boolean {
  if (kind === "Pod") return ["Succeeded", "Failed"].includes(within(raw, "status", "phase") as string);
  if (kind === "Job") return Boolean(within(raw, "status", "completionTime"));
  return owned && (kind === "ReplicaSet" || kind === "ReplicationController") && within(raw, "spec", "replicas") === 0;
}

/** Takes whole objects one at a time, and keeps what they name of the hosts and of the SDN. */
export class Dependents {
  readonly #found = new Map<string, { dependent: Dependent; owners: string[] }>();
  readonly #saved = new Map<string, Dependent>();
  readonly #readers = new Map<string, "pod" | "host">();
  /** The namespaces of the probes and the recorders. */
  readonly #ours = new Set<string>();

  add(type: ResourceType, kind: Kind | undefined, raw: JsonObject, home: string | undefined): void {
    const { metadata } = raw;
    if (!isRecord(metadata) || typeof metadata.name !== "string") return;
    if (kind === "Namespace" && within(metadata, "labels", TOOL_LABEL)) this.#ours.add(metadata.name);
    const [spec, references] = [podSpecOf(kind, raw), listAt(metadata, "ownerReferences")];
    const onHost = spec?.hostNetwork === true || spec?.hostPID === true;
    // Replicas are the bulk of a cluster, and their controller says the same.
    if (kind === "Pod" && references.length > 0 && !onHost) return;
    const namespace = typeof metadata.namespace === "string" ? metadata.namespace : home;
    if (isReleases(type.kind, { ...metadata, namespace }) || isOver(kind, raw, references.length > 0)) return;
    if (namespace === "kube-system" && within(metadata, "labels", TOOL_LABEL)) return;
    const refTo = (...parts: unknown[]): string => parts.filter(Boolean).join("/");
    for (const name of spec ? configMapsOf(spec) : []) {
      const map = refTo("ConfigMap", namespace, name);
      if (onHost || !this.#readers.has(map)) this.#readers.set(map, onHost ? "host" : "pod");
    }
    const mentions = sortedBy(mentionsIn(type, kind, raw), ({ field, name }) => `${field} ${name}`);
    if (mentions.length === 0) return;
    const [object, nodeSelector] = [refTo(type.kind, namespace, metadata.name), selectorOf(kind, raw)];
    const owners = references.flatMap((owner) =>
      [namespace, undefined].map((place) => refTo(within(owner, "kind"), place, within(owner, "name"))),
    );
    const dependent = { object, apiVersion: type.apiVersion, ...(nodeSelector && { nodeSelector }), mentions };
    this.#found.set(object, { dependent, owners });
  }

  /** What a saved snapshot found in the whole object. */
  restore(dependent: Dependent): void {
    this.#saved.set(dependent.object, dependent);
  }

  /** What an owner names too is the owner's to change, and is reported there alone. */
  finish(): Dependent[] {
    const ownersName = (owner: string, { name }: Mention): boolean | undefined =>
      (this.#saved.get(owner) ?? this.#found.get(owner)?.dependent)?.mentions.some((its) => its.name === name);
    const found = [...this.#found.values()].flatMap(({ dependent, owners }) => {
      const { object } = dependent;
      if (this.#saved.has(object) || this.#ours.has(namespaceOfRef(object) ?? "")) return [];
      const meant = object.startsWith("ConfigMap/") ? MEANT[this.#readers.get(object) ?? "unused"] : PARTS;
      const mentions = dependent.mentions.filter(
        (mention) =>
          meant.includes(mention.part) && !owners.some((owner) => owner !== object && ownersName(owner, mention)),
      );
      return mentions.length > 0 ? { ...dependent, mentions } : [];
    });
    return sortedBy([...found, ...this.#saved.values()], ({ object }) => object);
  }
}
