import { sortedUnique } from "../../model/collections.ts";
import { count } from "../../model/text.ts";
import { DIRECTIONS } from "../directions.ts";
import { type Block, badge, type Limits, paragraph, prose, type Section, type Text } from "../document.ts";
import { isAffected, type NamespaceEffect } from "../namespaces.ts";
import type { Subject } from "../subject.ts";

function rowOf({ name, flows, changes, findings }: NamespaceEffect): Text[] {
  const effects = [...new Set(flows.map(({ direction }) => DIRECTIONS[direction]))];
  return [
    name,
    effects.length > 0 ? effects.flatMap(({ effect, tone }) => [badge(effect, tone), " "]) : "same",
    sortedUnique(changes.map(({ object }) => object.kind)).join(", "),
    sortedUnique(findings.filter(({ severity }) => severity !== "info").map(({ code }) => code)).join(", "),
  ];
}

/** Those whose flows change come first, then those that the plan touches. */
function rank(effect: NamespaceEffect): number {
  return effect.flows.length > 0 ? 0 : isAffected(effect) ? 1 : 2;
}

export function namespacesSection({ namespaces }: Subject, limits: Limits): Section {
  const changed = namespaces.filter(({ flows }) => flows.length > 0).length;
  const shown = namespaces.toSorted((a, b) => rank(a) - rank(b)).slice(0, limits.namespaces);
  const blocks: Block[] = [
    paragraph(
      prose(
        `Flows change for ${changed.toLocaleString("en-US")} of ${count(namespaces.length, "namespace")}. The folder \`notes/\` has a note for the owners of each namespace that the plan affects.`,
      ),
    ),
    {
      type: "table",
      head: ["Namespace", "Flows", "Objects changed", "Findings"],
      rows: shown.map(rowOf),
      search: "Search by name, result, kind or finding",
    },
  ];
  if (shown.length < namespaces.length)
    blocks.push(
      paragraph(`report.html lists the other ${(namespaces.length - shown.length).toLocaleString("en-US")}.`),
    );
  return { id: "namespaces", title: "Namespaces", blocks };
}
