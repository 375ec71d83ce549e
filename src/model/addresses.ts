/** An IPv4 network, as the unsigned numbers of its first and last address. openshift-sdn has no IPv6. */
export interface Cidr {
  readonly first: number;
  readonly last: number;
  readonly prefix: number;
}

const DOTTED = /^\d{1,3}\.\d{1,3}\.\d{1,3}\.\d{1,3}$/;
const ZERO = 0x30;
const LAST_ADDRESS = 2 ** 32 - 1;

/** Leading zeros are decimal, as in the SDN's data plane; address libraries read them as octal or refuse them. */
export function parseIp(text: string | undefined): number | undefined {
  if (!text || !DOTTED.test(text)) return undefined;
  let address = 0;
  let octet = 0;
  // Digit by digit, since it runs on every pod and endpoint.
  for (let at = 0; at < text.length; at++) {
    if (text[at] === ".") {
      address = address * 256 + octet;
      octet = 0;
    } else octet = octet * 10 + text.charCodeAt(at) - ZERO;
    if (octet > 255) return undefined;
  }
  return address * 256 + octet;
}

export function formatIp(address: number): string {
  return `${address >>> 24}.${(address >>> 16) & 255}.${(address >>> 8) & 255}.${address & 255}`;
}

/** The network of that length around the address. */
export function cidrOf(address: number, prefix: number): Cidr {
  const size = 2 ** (32 - prefix);
  const first = address - (address % size);
  return { first, last: first + size - 1, prefix };
}

/** Host bits are masked, as both plugins do. */
export function parseCidr(text: string | undefined): Cidr | undefined {
  const parts = /^([\d.]+)\/(\d{1,2})$/.exec(text ?? "");
  const address = parseIp(parts?.[1]);
  const prefix = Number(parts?.[2]);
  return address === undefined || prefix > 32 ? undefined : cidrOf(address, prefix);
}

/** Those of the texts that are IPv4 networks. */
export function parseCidrs(texts: readonly string[]): Cidr[] {
  return texts.flatMap((text) => parseCidr(text) ?? []);
}

export function formatCidr(cidr: Cidr): string {
  return `${formatIp(cidr.first)}/${cidr.prefix}`;
}

export function contains(cidr: Cidr, address: number): boolean {
  return cidr.first <= address && address <= cidr.last;
}

export function covers(outer: Cidr, inner: Cidr): boolean {
  return outer.first <= inner.first && inner.last <= outer.last;
}

export function overlaps(a: Cidr, b: Cidr): boolean {
  return a.first <= b.last && b.first <= a.last;
}

/** The fewest networks that hold exactly the addresses from `first` to `last`. */
export function cidrsBetween(first: number, last: number): Cidr[] {
  const cidrs: Cidr[] = [];
  for (let next = Math.max(first, 0); next <= last; ) {
    // The lowest bit that is set limits a network's size, and so does the highest bit of what is left.
    const aligned = next === 0 ? 0 : Math.clz32(next & -next) + 1;
    const fitting = last - next === LAST_ADDRESS ? 0 : Math.clz32(last - next + 1) + 1;
    const cidr = cidrOf(next, Math.max(aligned, fitting));
    cidrs.push(cidr);
    next = cidr.last + 1;
  }
  return cidrs;
}

/** What is left of the network once the hole is cut out. */
export function subtract(cidr: Cidr, hole: Cidr): Cidr[] {
  if (!overlaps(cidr, hole)) return [cidr];
  return [...cidrsBetween(cidr.first, hole.first - 1), ...cidrsBetween(hole.last + 1, cidr.last)];
}
