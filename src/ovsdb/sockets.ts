import { readFileSync } from "node:fs";
import { connect as connectPlain } from "node:net";
import { type ConnectionOptions, connect as connectTls } from "node:tls";
import { messageOf, UserError } from "../model/errors.ts";
import { overStream, type Transport } from "./client.ts";

/** Paths of PEM files. */
export interface TlsFiles {
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
}

function pem(path: string | undefined, flag: string): Buffer {
  const fix = "An ssl: address needs --ovn-ca, --ovn-cert and --ovn-key, each a PEM file.";
  if (path === undefined) throw new UserError("OVSDB_TLS", { summary: `${flag} is missing.`, fix });
  try {
    return readFileSync(path);
  } catch (error) {
    throw new UserError("OVSDB_TLS", { summary: `Cannot read ${flag}: ${messageOf(error)}.`, fix });
  }
}

function overTls(remote: string, target: ConnectionOptions, files: TlsFiles): Transport {
  const pems = { ca: pem(files.ca, "--ovn-ca"), cert: pem(files.cert, "--ovn-cert"), key: pem(files.key, "--ovn-key") };
  try {
    // As in OVN's own clients, the CA is the whole trust: its certificates name no address.
    return overStream(remote, connectTls({ ...target, ...pems, checkServerIdentity: () => undefined }));
  } catch (error) {
    throw new UserError("OVSDB_TLS", {
      summary: `Cannot use the certificate and key for ${remote}: ${messageOf(error)}.`,
      fix: "Give a PEM certificate as --ovn-cert, and its unencrypted key as --ovn-key.",
    });
  }
}

/** Dials `unix:PATH`, `tcp:HOST:PORT` or `ssl:HOST:PORT`. A failure to connect shows in the first call. */
export function dial(remote: string, files: TlsFiles = {}): Transport {
  const path = /^unix:(.+)$/.exec(remote)?.[1];
  if (path) return overStream(remote, connectPlain({ path }));
  const [, scheme, host, digits] = /^(tcp|ssl):\[?(.+?)\]?:(\d+)$/.exec(remote) ?? [];
  const port = Number(digits);
  if (!host || port < 1 || port > 65535) {
    throw new UserError("OVSDB_ADDRESS", {
      summary: `"${remote}" is not the address of a database.`,
      fix: "Write it as unix:PATH, tcp:HOST:PORT or ssl:HOST:PORT.",
    });
  }
  return scheme === "tcp" ? overStream(remote, connectPlain({ host, port })) : overTls(remote, { host, port }, files);
}
