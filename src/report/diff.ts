import { structuredPatch } from "diff";

import { type Change, edited } from "../model/changes.ts";
import { cached, indexBy } from "../model/collections.ts";
import { type Kind, kindOf } from "../model/kinds.ts";
import { identityOf, type KubeObject, pathOf, refOf } from "../model/objects/meta.ts";
import type { Snapshot } from "../model/snapshot.ts";
import { listSome } from "../model/text.ts";
import { yamlText } from "../model/yaml.ts";

function yamlOf(object: KubeObject | undefined): string {
  return object ? yamlText(object) : "";
}

/** Gives a function that shows a change as a header line and a unified diff against the snapshot. */
export function differ({ objects }: Snapshot): (change: Change) => string {
  const indexes = new Map<Kind, Map<string, KubeObject>>();
  const find = (object: KubeObject): KubeObject | undefined => {
    const kind = kindOf(object);
    return kind && cached(indexes, kind, () => indexBy<KubeObject, string>(objects[kind], pathOf)).get(pathOf(object));
  };
  return (change) => {
    const { action, object } = change;
    const before = action === "create" ? undefined : (find(object) ?? identityOf(object));
    const { hunks } = structuredPatch("", "", yamlOf(before), yamlOf(edited(before, change)));
    const sources = change.source.filter((source) => source !== refOf(object));
    const header = `${action} ${refOf(object)}${sources.length > 0 ? `, from ${listSome(sources, 2)}` : ""}`;
    return [
      header.replaceAll("\n", " "),
      ...hunks.flatMap(({ lines }, index) => (index > 0 ? ["@@", ...lines] : lines)),
    ].join("\n");
  };
}
