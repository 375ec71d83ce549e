import { KINDS, kindOf, type Resource } from "../../../src/model/kinds.ts";
import { groupOf } from "../../../src/model/objects/meta.ts";

/** As kubectl wants it: `networks.config.openshift.io`. */
export function resourceName(resource: Resource): string {
  return [resource.plural, groupOf(resource)].filter(Boolean).join(".");
}

/** CRDs without a schema for the OpenShift kinds among the objects, so that a plain API server can hold them. */
export function openCrds(objects: object[]): object[] {
  const resources = new Set<Resource>(objects.map((object) => KINDS[kindOf(object)]));
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return [...resources]
    .filter((resource) => groupOf(resource).endsWith("openshift.io"))
    .map((resource) => ({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: resourceName(resource) },
      spec: {
        group: groupOf(resource),
        names: { kind: resource.kind, plural: resource.plural },
        scope: resource.namespaced ? "Namespaced" : "Cluster",
        versions: [{ name: "v1", served: true, storage: true, schema }],
      },
    }));
}
