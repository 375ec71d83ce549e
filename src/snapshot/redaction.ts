import type { Finding } from "../model/findings.ts";
import { SDN_KINDS } from "../model/kinds.ts";
import { type KubeObject, refOf } from "../model/objects/meta.ts";
import type { Objects } from "../model/snapshot.ts";
import { inputFinding } from "./codes.ts";

/** What must-gather-clean and the Insights operator write, and what people type over an address. */
const REDACTED =
  /x-(ipv[46]|mac)-\d{6,}-x|\bdomain\d{7,}|<CLUSTER_(BASE_DOMAIN|DOMAIN_HOST)>|"(?=[\dx*.]*[x*])([\dx*]{1,3}\.){3}[\dx*]{1,3}["/]|"[<[]?redacted[>\]]?(\/\d+)?"/i;

const WITH_ADDRESSES = [...SDN_KINDS, "ConfigNetwork", "OperatorNetwork", "EgressIP", "EgressFirewall"] as const;

function isRedacted(value: unknown): boolean {
  return value !== undefined && REDACTED.test(JSON.stringify(value));
}

export function redactionFindings(objects: Objects): Finding[] {
  const redacted: KubeObject[] = [
    ...WITH_ADDRESSES.flatMap((kind): KubeObject[] =>
      objects[kind].filter(({ metadata, ...fields }) => isRedacted([metadata.name, fields])),
    ),
    ...objects.Node.filter(({ metadata, status }) => isRedacted([metadata.name, status?.addresses])),
    ...objects.Endpoints.filter(({ metadata, subsets }) => metadata.namespace === "default" && isRedacted(subsets)),
    ...objects.NetworkPolicy.filter(
      ({ spec }) =>
        spec.ingress?.some(({ from }) => from?.some(({ ipBlock }) => isRedacted(ipBlock))) ||
        spec.egress?.some(({ to }) => to?.some(({ ipBlock }) => isRedacted(ipBlock))),
    ),
  ];
  if (redacted.length === 0) return [];
  return [
    inputFinding("INPUT_REDACTED", {
      objects: redacted.map(refOf),
      message:
        "Addresses or names in the input were redacted. What depends on them is unknown, and this plan can never be applied.",
      fix: "Use this report for discussion, and plan the migration itself from the cluster or an unredacted export.",
    }),
  ];
}
