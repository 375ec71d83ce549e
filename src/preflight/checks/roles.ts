import type { Finding } from "../../model/findings.ts";
import { isPlatformName } from "../../model/names.ts";
import type { Role } from "../../model/objects/platform.ts";
import { about, type CheckInput } from "../check.ts";

/** The platform fills these from other roles. */
const AGGREGATED = ["admin", "edit", "view", "cluster-reader"];

function grantsPolicies({ rules }: Role): boolean {
  return (rules ?? []).some(
    ({ apiGroups, resources }) =>
      resources?.includes("egressnetworkpolicies") ||
      (apiGroups?.includes("network.openshift.io") && resources?.includes("*")),
  );
}

function grantsFirewalls({ rules }: Role): boolean {
  return (rules ?? []).some(
    ({ apiGroups, resources }) =>
      apiGroups?.some((group) => group === "k8s.ovn.org" || group === "*") &&
      resources?.some((resource) => resource === "egressfirewalls" || resource === "*"),
  );
}

function isPlatforms({ kind, metadata }: Role): boolean {
  if (kind === "Role") return isPlatformName(metadata.namespace);
  return isPlatformName(metadata.name) || AGGREGATED.includes(metadata.name);
}

/** Granting access is the user's decision, so the plan offers the rule and does not add it. */
export function rolesCoverFirewalls({ snapshot: { objects } }: CheckInput): Finding[] {
  const roles = [...objects.ClusterRole, ...objects.Role].filter(
    (role) => grantsPolicies(role) && !grantsFirewalls(role) && !isPlatforms(role),
  );
  return about(roles, "ROLE_LACKS_FIREWALL", {
    message:
      "These roles grant EgressNetworkPolicies. Their holders will have no access to the EgressFirewalls that replace them.",
    fix: "Add the rule `{ apiGroups: [k8s.ovn.org], resources: [egressfirewalls] }` to each, with the verbs of the old rule.",
  });
}
