import { structuredPatch } from "diff";
import { dump } from "js-yaml";
import { type Change, edited } from "../model/changes.ts";
import { cached, indexBy } from "../model/collections.ts";
import { type Kind, kindOf } from "../model/kinds.ts";
import { type KubeObject, pathOf, refOf } from "../model/objects/meta.ts";
import type { Snapshot } from "../model/snapshot.ts";

function yamlOf(object: KubeObject | undefined): string {
  return object ? dump(object, { noRefs: true, lineWidth: -1 }) : "";
}

/** Gives a function that shows a change as a header line and a unified diff against the snapshot. */
export function differ({ objects }: Snapshot): (change: Change) => string {
  const indexes = new Map<Kind, Map<string, KubeObject>>();
  return (change) => {
    const { action, object } = change;
    const kind = kindOf(object);
    const known =
      kind && cached(indexes, kind, () => indexBy<KubeObject, string>(objects[kind], pathOf)).get(pathOf(object));
    const before =
      action === "create"
        ? undefined
        : (known ?? { apiVersion: object.apiVersion, kind: object.kind, metadata: { name: object.metadata.name } });
    const { hunks } = structuredPatch("", "", yamlOf(before), yamlOf(edited(before, change)));
    return [
      `${action} ${refOf(object)}`,
      ...hunks.flatMap(({ lines }, index) => (index > 0 ? ["@@", ...lines] : lines)),
    ].join("\n");
  };
}
