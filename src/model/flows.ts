/** Flows that change in the same way, for the same cause. */
export interface FlowGroup {
  /** A sentence for a reviewer: "212 namespaces can now reach the API servers directly, on 6443". */
  readonly summary: string;
  /** A stable code for the cause. */
  readonly cause: string;
  /** The codes of the plan's findings that explain it. */
  readonly findings: readonly string[];
  readonly sources: readonly string[];
  readonly destinations: readonly string[];
  /** "TCP/6443", "UDP/1-65535". */
  readonly ports: readonly string[];
  /** The namespaces whose owners should know. */
  readonly namespaces: readonly string[];
  readonly example: { source: string; destination: string; protocol: string; port: number };
}

export interface Flows {
  readonly opened: readonly FlowGroup[];
  readonly closed: readonly FlowGroup[];
  readonly sourceChanged: readonly FlowGroup[];
  readonly unknown: readonly FlowGroup[];
}
