import { z } from "zod";
import { parseIp } from "../addresses.ts";

const addressAndPort = z.string().refine((text) => {
  const [, address, port] = /^([\d.]+):(\d{1,5})$/.exec(text) ?? [];
  return parseIp(address) !== undefined && Number(port) >= 1 && Number(port) <= 65535;
}, "expected an IPv4 address and a port, such as 203.0.113.10:8099");

/** The `verify:` section of migrate.yaml. */
export const verifySettings = z.strictObject({
  image: z
    .string()
    .min(1)
    .optional()
    .describe("The probes' image; it needs sh, sleep and chroot. Default: that of the network plugin's node pods."),
  listener: addressAndPort
    .optional()
    .describe("ADDRESS:PORT of `migrate listen` on a host outside the cluster. It shows which source address is seen."),
  targets: z.array(addressAndPort).default([]).describe("Further outside ADDRESS:PORT pairs to probe over TCP."),
  budget: z
    .int()
    .min(0)
    .max(100_000)
    .default(1000)
    .describe("The most probes of workloads, Services and routes. Those that every node gets come on top."),
  databases: z
    .int()
    .min(1)
    .default(100)
    .describe("The most northbound databases to read. Under interconnect each node has its own."),
  timeoutSeconds: z.int().min(1).max(30).default(3).describe("How long a probe waits before it counts as dropped."),
  startSeconds: z.int().min(5).default(180).describe("How long the probes' pods may take to start."),
  settleSeconds: z
    .int()
    .min(0)
    .default(600)
    .describe("How long the verification at the end of `apply` or `rollback` tries again before it fails."),
});

export type VerifySettings = z.output<typeof verifySettings>;
