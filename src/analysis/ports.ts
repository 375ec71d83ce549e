import { cached } from "../model/collections.ts";
import type { Protocol } from "../model/objects/core.ts";
import { NOTHING, Ranges } from "./ranges.ts";

export const PROTOCOLS: readonly Protocol[] = ["TCP", "UDP", "SCTP"];
export const LAST_PORT = 65535;
const PER_PROTOCOL = LAST_PORT + 1;

/** A protocol and a port as one number, so that one set holds the ports of all protocols. */
export function portCode(protocol: Protocol | undefined, port: number): number {
  return PROTOCOLS.indexOf(protocol ?? "TCP") * PER_PROTOCOL + port;
}

export function decodePort(code: number): { protocol: Protocol; port: number } {
  return { protocol: PROTOCOLS[Math.floor(code / PER_PROTOCOL)] as Protocol, port: code % PER_PROTOCOL };
}

const ranges = new Map<number, Ranges>();

/** Without numbers, the whole protocol. */
export function portRange(protocol: Protocol | undefined, from?: number, to = from): Ranges {
  return portSet(portCode(protocol, Math.max(from ?? 1, 1)), portCode(protocol, Math.min(to ?? LAST_PORT, LAST_PORT)));
}

/** From codes. */
export function portSet(first: number, last = first): Ranges {
  return cached(ranges, first * PROTOCOLS.length * PER_PROTOCOL + last, () => Ranges.of([{ first, last }]));
}

export function unionOf(sets: readonly Ranges[]): Ranges {
  return sets.reduce((all, set) => all.or(set), NOTHING);
}

export const ALL_PORTS = unionOf(PROTOCOLS.map((protocol) => portRange(protocol)));
export const UDP_PORTS = portRange("UDP");
export const DNS_PORTS = unionOf([portRange("TCP", 53), portRange("UDP", 53)]);

/** "TCP/6443", "UDP/1-65535". */
export function formatPorts(ports: Ranges): string[] {
  return ports.spans.map(({ first, last }) => {
    const { protocol, port } = decodePort(first);
    return `${protocol}/${port}${last > first ? `-${decodePort(last).port}` : ""}`;
  });
}
