import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export interface Write {
  user: string;
  verb: string;
  uri: string;
  userAgent: string;
}

/** The flags that make a kube-apiserver log the writes of these users, or of every client, into a folder. */
export function auditFlags(folder: string, users?: string[]): string[] {
  const policy = {
    apiVersion: "audit.k8s.io/v1",
    kind: "Policy",
    omitStages: ["RequestReceived"],
    rules: [
      { level: "None", users: ["system:apiserver"] },
      { level: "Metadata", users, verbs: ["create", "update", "patch", "delete", "deletecollection"] },
    ],
  };
  writeFileSync(join(folder, "audit.json"), JSON.stringify(policy));
  return [`--audit-policy-file=${join(folder, "audit.json")}`, `--audit-log-path=${join(folder, "audit.log")}`];
}

/** The writes asked for so far. Dry runs and access reviews are among them. */
export function auditedWrites(folder: string): Write[] {
  const lines = readFileSync(join(folder, "audit.log"), "utf8").split("\n").slice(0, -1);
  return lines
    .map((line) => JSON.parse(line))
    .map(({ user, verb, requestURI, userAgent }) => ({ user: user.username, verb, uri: requestURI, userAgent }));
}
