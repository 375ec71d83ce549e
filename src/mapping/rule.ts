import type { Change } from "../model/changes.ts";
import type { Finding } from "../model/findings.ts";

/** An address that the outside network knows, and where it may appear. */
export interface AddressClaim {
  readonly kind: "egress-ip" | "egress-router" | "vip";
  readonly address: string;
  /** The object that asks for it, as `refOf` gives it. */
  readonly owner: string;
  readonly namespaces: readonly string[];
  /** The nodes that may hold it. None: it is not in use. */
  readonly nodesBefore: readonly string[];
  readonly nodesAfter: readonly string[];
}

export interface Mapping {
  readonly changes: readonly Change[];
  readonly findings: readonly Finding[];
  readonly addresses: readonly AddressClaim[];
}
