import type { Catalogue } from "../../model/findings.ts";

export const OPERATOR_CODES = {
  POOL_UNKNOWN: { severity: "blocker", title: "A setting names a pool that the cluster does not have" },
  LIVE_FEATURES_OFF: { severity: "warning", title: "Egress IPs and multicast are off during a live migration" },
  FAILOVER_GAP: { severity: "info", title: "A virtual IP is away while its nodes have moved and its pods have not" },
} as const satisfies Catalogue;
