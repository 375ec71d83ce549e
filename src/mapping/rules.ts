import { CHANGE_STEPS, type Change } from "../model/changes.ts";
import { sortedBy } from "../model/collections.ts";
import { refOf } from "../model/objects/meta.ts";
import type { Context } from "./context.ts";
import { egressNodeLabels } from "./egress-ips/nodes.ts";
import { egressIps } from "./egress-ips/objects.ts";
import { externalIps } from "./external-ips.ts";
import { firewalls } from "./firewalls.ts";
import { hostNamespace } from "./host-namespace.ts";
import { ipfailover } from "./ipfailover/index.ts";
import { isolation } from "./isolation.ts";
import { kubeProxy } from "./kube-proxy.ts";
import { multicast } from "./multicast.ts";
import { newNamespaces } from "./new-namespaces.ts";
import { networkPolicies } from "./policies/index.ts";
import { reconcile } from "./reconcile.ts";
import { egressRouters } from "./routers/index.ts";
import { combined, type Mapping, type Rule } from "./rule.ts";

const RULES: readonly Rule[] = [
  kubeProxy,
  isolation,
  newNamespaces,
  networkPolicies,
  hostNamespace,
  firewalls,
  multicast,
  egressNodeLabels,
  egressIps,
  egressRouters,
  ipfailover,
  externalIps,
];

/** By step, and within one so that an object comes after those that it needs. */
function orderOf({ step, action, object }: Change): string {
  const early = ["Namespace", "Node", "NetworkAttachmentDefinition", "Template"].includes(object.kind);
  return `${CHANGE_STEPS.indexOf(step)}${["delete", "patch", "create"].indexOf(action)}${early ? 0 : 1}${refOf(object)}`;
}

export function applyRules(context: Context): Mapping {
  const wanted = RULES.reduce((earlier, rule) => combined([earlier, rule(context, earlier)]), combined([]));
  const mapping = reconcile(context, wanted);
  return { ...mapping, changes: sortedBy(mapping.changes, orderOf) };
}
