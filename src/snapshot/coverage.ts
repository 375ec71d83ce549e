import type { Finding } from "../model/findings.ts";
import { KIND_NAMES, KINDS, type Kind } from "../model/kinds.ts";
import type { KubeObject } from "../model/objects/meta.ts";
import type { Objects } from "../model/snapshot.ts";
import { inputFinding } from "./codes.ts";

/**
 * How a kind came into the input. An export is taken for all objects of the kind. A gather has only the namespaces
 * that it was asked for, and an Insights archive only samples of what is namespaced.
 */
export type Reach = "export" | "gather" | "insights";

const PLATFORM_NAMESPACE = /^(default|openshift|openshift-.*|kube-.*)$/;

function namesOf(objects: readonly KubeObject[]): string[] {
  return objects.map(({ metadata }) => metadata.name);
}

/** A few may be missing from a complete set: namespaces come and go during a gather, and leave NetNamespaces behind. */
function lacksMany(wanted: readonly string[], present: ReadonlySet<string>): boolean {
  const missing = wanted.filter((name) => !present.has(name)).length;
  return missing > Math.min(Math.max(2, wanted.length / 50), wanted.length / 2);
}

/** Tells the kinds whose objects are all in the input from those of which it has some or none. */
export class Coverage {
  readonly #seen: Record<Reach, Set<Kind>> = { export: new Set(), gather: new Set(), insights: new Set() };
  /** The namespaces that have a folder in a gather. */
  readonly gathered = new Set<string>();

  note(kind: Kind, reach: Reach): void {
    this.#seen[reach].add(kind);
  }

  judge(objects: Objects): { listed: Kind[]; findings: Finding[] } {
    const namespaces = namesOf(objects.Namespace);
    const netNamespaces = new Set(namesOf(objects.NetNamespace));
    // In multitenant mode a default gather has the NetNamespaces that the operator made, which `default` is not among.
    const hasNetNamespaces =
      this.#seen.export.has("NetNamespace") ||
      ((netNamespaces.has("default") || !namespaces.includes("default")) && !lacksMany(namespaces, netNamespaces));
    const known = [...new Set([...namespaces, ...netNamespaces])];
    const tenants = known.filter((name) => !PLATFORM_NAMESPACE.test(name));
    const hasNamespaces =
      tenants.length > 0
        ? !lacksMany(tenants, this.gathered)
        : netNamespaces.size > 0 && hasNetNamespaces && !lacksMany(known, this.gathered);

    const isComplete = (kind: Kind): boolean => {
      if (this.#seen.export.has(kind)) return true;
      const ofNamespaces = KINDS[kind].namespaced || kind === "Namespace";
      if (this.#seen.insights.has(kind) && !ofNamespaces) return true;
      if (!this.#seen.gather.has(kind)) return false;
      if (kind === "NetNamespace") return hasNetNamespaces;
      // A gather has only those that belong to an operator.
      if (kind === "ClusterRole") return false;
      // These live in one of the platform's namespaces, which every gather has.
      return !ofNamespaces || hasNamespaces || ["IngressController", "MachineSet", "Machine"].includes(kind);
    };
    const partial = KIND_NAMES.filter((kind) => objects[kind].length > 0 && !isComplete(kind));
    const finding = inputFinding("INPUT_PARTIAL", {
      objects: [],
      message: `The input has only some objects of these kinds, so they count as not exported: ${partial.join(", ")}. A default must-gather and an Insights archive leave out the applications' namespaces.`,
      fix: "Run `migrate snapshot` against the cluster, and plan from its file.",
    });
    return { listed: KIND_NAMES.filter(isComplete), findings: partial.length > 0 ? [finding] : [] };
  }
}
