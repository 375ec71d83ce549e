import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { outputOf } from "./cli.ts";

export interface KeyPair {
  cert: string;
  key: string;
}

/** Writes NAME.crt and NAME.key into a folder: a certificate authority, or with `ca` a certificate signed by it. */
export async function issue(
  folder: string,
  name: string,
  { subject = `/CN=${name}`, ca, altNames }: { subject?: string; ca?: KeyPair; altNames?: string[] } = {},
): Promise<KeyPair> {
  const pair = { cert: join(folder, `${name}.crt`), key: join(folder, `${name}.key`) };
  await outputOf([
    ...["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "30"],
    ...["-subj", subject, "-keyout", pair.key, "-out", pair.cert],
    ...(ca ? ["-CA", ca.cert, "-CAkey", ca.key, "-addext", "basicConstraints=critical,CA:FALSE"] : []),
    ...(altNames ? ["-addext", `subjectAltName=${altNames.join(",")}`] : []),
  ]);
  return pair;
}

export function newToken(): string {
  return randomBytes(16).toString("hex");
}

/** The text of a kubeconfig that holds its credentials itself. */
export function kubeconfigText(server: string, ca: KeyPair, credential: KeyPair | string): string {
  const data = (path: string) => readFileSync(path, "base64");
  const user =
    typeof credential === "string"
      ? { token: credential }
      : { "client-certificate-data": data(credential.cert), "client-key-data": data(credential.key) };
  return JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": "test",
    clusters: [{ name: "test", cluster: { server, "certificate-authority-data": data(ca.cert) } }],
    users: [{ name: "test", user }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
  });
}

/** The flags that every kube-apiserver of the tests has. */
export function apiServerFlags(ca: KeyPair, serving: KeyPair): string[] {
  return [
    `--tls-cert-file=${serving.cert}`,
    `--tls-private-key-file=${serving.key}`,
    `--client-ca-file=${ca.cert}`,
    "--authorization-mode=Node,RBAC",
    "--allow-privileged",
    "--service-account-issuer=https://kubernetes.default.svc",
    `--service-account-key-file=${serving.cert}`,
    `--service-account-signing-key-file=${serving.key}`,
    "--enable-priority-and-fairness=false",
    "--profiling=false",
  ];
}
