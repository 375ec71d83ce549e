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

const ETCD_FOLDERS = { Node: "minions", Service: "services/specs", Endpoints: "services/endpoints" };
const ETCD_BATCH = 100;

/** Puts objects straight into the server's etcd. Creating a large cluster through the API takes many minutes. */
export async function store(etcd: string, objects): Promise<void> {
  for (let start = 0; start < objects.length; start += ETCD_BATCH) {
    const success = objects.slice(start, start + ETCD_BATCH).map((object) => {
      const { resourceVersion, ...metadata } = object.metadata;
      const group = groupOf(object).endsWith("openshift.io") && groupOf(object);
      const folder = ETCD_FOLDERS[object.kind] ?? KINDS[kindOf(object)].plural;
      const key = ["/registry", group, folder, metadata.namespace, metadata.name].filter(Boolean).join("/");
      return { requestPut: { key: btoa(key), value: btoa(JSON.stringify({ ...object, metadata })) } };
    });
    const answer = await fetch(`${etcd}/v3/kv/txn`, { method: "POST", body: JSON.stringify({ success }) });
    const text = await answer.text();
    if (!answer.ok) throw new Error(`etcd answered ${answer.status}: ${text}`);
  }
}
