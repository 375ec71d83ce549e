export const nameOf = (object) => object.metadata.name;

export const inNamespace = (objects, name: string) => objects.filter(({ metadata }) => metadata.namespace === name);

export function selects({ matchLabels = {}, matchExpressions = [] }, { metadata: { labels = {} } }): boolean {
  const exact = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: "In", values: [value] }));
  return [...exact, ...matchExpressions].every(({ key, operator, values }) => {
    const found = operator.endsWith("In") ? values.includes(labels[key]) : Object.hasOwn(labels, key);
    return found === (operator === "In" || operator === "Exists");
  });
}

export const internalIp = (node) => node.status.addresses?.find(({ type }) => type === "InternalIP")?.address;

export const isReady = (node) =>
  node.status.conditions?.some((each) => each.type === "Ready" && each.status === "True");

/** Whether a pod is on a node and has not finished. */
export const isLive = (pod) => Boolean(pod.spec.nodeName) && !["Succeeded", "Failed"].includes(pod.status.phase);

/** A NetworkPolicy's rules for "Ingress" or "Egress", each as `{ peers, ports }`; undefined if it leaves that open. */
export function rulesOf({ spec }, direction: string) {
  if (!spec.policyTypes.includes(direction)) return undefined;
  return (spec[direction.toLowerCase()] ?? []).map(({ from, to, ports = [] }) => ({ peers: from ?? to ?? [], ports }));
}

/** The namespaces that a NetworkPolicy's peer looks in. */
export function namespacesOf(peer, policy, namespaces): string[] {
  if (!peer.namespaceSelector) return [policy.metadata.namespace];
  return namespaces.filter((namespace) => selects(peer.namespaceSelector, namespace)).map(nameOf);
}
