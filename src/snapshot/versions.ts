import { compareText, sortedUnique } from "../model/collections.ts";
import type { Finding } from "../model/findings.ts";
import { canonicalJson, isRecord, type JsonObject } from "../model/json.ts";
import type { Kind } from "../model/kinds.ts";
import { type KubeObject, refOf } from "../model/objects/meta.ts";
import type { ClusterVersion } from "../model/objects/operator.ts";
import { inputFinding } from "./codes.ts";
import { type Place, placeText } from "./errors.ts";

/** One occurrence of an object in the input. */
export interface Version extends Place {
  readonly object: KubeObject;
  /** From a table or a summary, which have no metadata and may lack other fields. */
  readonly summary: boolean;
}

/** Objects that are made once in a cluster's life, so that another uid means another cluster. */
function isSingular(kind: Kind, name: string): boolean {
  if (kind === "Namespace") return name === "kube-system" || name === "default";
  return ["ClusterVersion", "Infrastructure", "ConfigNetwork", "OperatorNetwork", "ClusterNetwork"].includes(kind);
}

function ofSeveralClusters(kind: Kind, objects: KubeObject[]): boolean {
  const several = (ids: (string | undefined)[]): boolean => new Set(ids.filter(Boolean)).size > 1;
  return (
    several(objects.map(({ metadata }) => (isSingular(kind, metadata.name) ? metadata.uid : undefined))) ||
    several(objects.map((object) => (object as ClusterVersion).spec?.clusterID))
  );
}

/** Leaves out what people strip from an export, and what changes without anything else changing. */
function substance({ object }: Version): JsonObject {
  const { labels, annotations, deletionTimestamp } = object.metadata;
  return { ...object, metadata: { labels, annotations, deletionTimestamp } };
}

function differences(a: unknown, b: unknown, path: string): string[] {
  if (!isRecord(a) || !isRecord(b)) return canonicalJson(a) === canonicalJson(b) ? [] : [path];
  const keys = sortedUnique([...Object.keys(a), ...Object.keys(b)]);
  return keys.flatMap((key) => differences(a[key], b[key], path ? `${path}.${key}` : key));
}

function differingFields(chosen: Version, other: Version): string[] {
  const fields = differences(substance(chosen), substance(other), "");
  if (!other.summary) return fields;
  return fields.filter((field) => !field.startsWith("metadata") && (field in other.object || field === "egressIPs"));
}

function revision({ object }: Version): number {
  return Number(object.metadata.resourceVersion) || 0;
}

/** Picks one version, whatever their order, and says how the others differ from it. */
export function chooseVersion(kind: Kind, versions: readonly Version[]): { object: KubeObject; finding?: Finding } {
  const ranked = versions
    .map((version) => ({ version, text: canonicalJson(version.object) }))
    .sort(
      (a, b) =>
        Number(a.version.summary) - Number(b.version.summary) ||
        revision(b.version) - revision(a.version) ||
        b.text.length - a.text.length ||
        compareText(a.text, b.text),
    );
  const { version: chosen, text } = ranked[0] as (typeof ranked)[number];
  const others = ranked.filter((entry) => entry.text !== text).map(({ version }) => version);
  const { object } = chosen;
  const ref = refOf(object);
  if (ofSeveralClusters(kind, [object, ...others.map((other) => other.object)])) {
    const finding = inputFinding("INPUT_MIXED_CLUSTERS", {
      objects: [ref],
      message: "Objects that a cluster has only once appear with different ids, so the input is of several clusters.",
      fix: "Plan each cluster from its own files.",
      details: [`${ref}: ${[chosen, ...others].map(placeText).join(" and ")}`],
    });
    return { object, finding };
  }
  const rivals = others
    .map((other) => ({ other, fields: differingFields(chosen, other) }))
    .filter(({ fields }) => fields.length > 0);
  if (rivals.length === 0) return { object };
  const details = rivals.map(
    ({ other, fields }) =>
      `${ref}: ${placeText(chosen)} (used) and ${placeText(other)} differ in ${fields.slice(0, 5).join(", ")}`,
  );
  const ordered = rivals.every(({ other }) => revision(other) > 0 && revision(other) < revision(chosen));
  const onlyStatus = rivals.every(({ fields }) => fields.every((field) => field.startsWith("status")));
  const finding = inputFinding("INPUT_CONFLICT", {
    objects: [ref],
    severity: ordered || onlyStatus ? "warning" : "blocker",
    message: ordered
      ? "The input holds different versions of the same object. The one with the highest resourceVersion was used."
      : "The input holds different versions of the same object, and nothing says which is current.",
    fix: "Leave out the older export, or take a fresh one with `migrate snapshot`.",
    details,
  });
  return { object, finding };
}
