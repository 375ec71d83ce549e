import type { Finding } from "../../model/findings.ts";
import type { CheckInput } from "../check.ts";
import { finding } from "../codes.ts";

/** Templates, policies and operators' settings go on creating what they embed. */
export function nothingEmbedsSdnKinds({ snapshot: { embeddings } }: CheckInput): Finding[] {
  if (embeddings.length === 0) return [];
  return [
    finding("SDN_KIND_EMBEDDED", {
      objects: embeddings.map(({ object }) => object),
      message:
        "These objects hold the text of an SDN object. Whatever they produce will do nothing under OVN-Kubernetes, and will fail once the SDN's kinds are gone.",
      fix: "Before `finalize`, make them produce an EgressFirewall named default, an EgressIP or NetworkPolicies instead. The plan's manifests show the form.",
      details: embeddings.map(({ object, kinds }) => `${object}: ${kinds.join(", ")}`),
    }),
  ];
}
