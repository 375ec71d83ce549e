import type { Rest } from "../rest.ts";

const SDN = ["clusternetworks", "hostsubnets", "netnamespaces", "egressnetworkpolicies"];
const COLLECTIONS = [
  ...["nodes", "namespaces", "services", "serviceaccounts", "configmaps"].map((plural) => `/api/v1/${plural}`),
  ...["daemonsets", "deployments"].map((plural) => `/apis/apps/v1/${plural}`),
  ...["clusterroles", "clusterrolebindings", "roles", "rolebindings"].map(
    (plural) => `/apis/rbac.authorization.k8s.io/v1/${plural}`,
  ),
  ...SDN.map((plural) => `/apis/network.openshift.io/v1/${plural}`),
  "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
  "/apis/networking.k8s.io/v1/networkpolicies",
];
/** Counters that Kubernetes raises with each change of a template, and that no client can lower. */
const COUNTERS = ["deprecated.daemonset.template.generation", "deployment.kubernetes.io/revision"];

/** What a rollback has to give back, by path: every object but its status and the server's bookkeeping. */
export async function clusterState(api: Rest): Promise<Record<string, object>> {
  const state = {};
  for (const collection of COLLECTIONS) {
    const answer = await api.request("GET", collection);
    // After `finalize`, the SDN's kinds are not served.
    for (const { metadata, status, ...content } of answer.status === 404 ? [] : answer.body.items) {
      const { namespace = "", name, uid, labels } = metadata;
      const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => !COUNTERS.includes(key));
      state[`${collection}/${namespace}/${name}`] = { ...content, uid, labels, annotations };
    }
  }
  return state;
}
