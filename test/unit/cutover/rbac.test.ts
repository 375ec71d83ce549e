import { expect, test } from "vitest";
import { readManifest } from "../../../src/kube/assets.ts";
import { KINDS } from "../../../src/model/kinds.ts";
import { groupOf } from "../../../src/model/objects/meta.ts";
import { CARRIERS } from "../../../src/snapshot/live.ts";

test("the planning role lists exactly what a snapshot reads, and grants nothing else", () => {
  const granted = readManifest("rbac/plan.yaml")[0].rules.flatMap(({ apiGroups, resources, verbs }) =>
    resources.map((plural) => `${verbs} ${apiGroups}/${plural}`),
  );
  const read = [...Object.values(KINDS), ...CARRIERS].map((resource) => `list ${groupOf(resource)}/${resource.plural}`);

  expect(new Set(granted)).toEqual(new Set(read));
});
