// The stand-ins judge the product, so they do their own arithmetic.

const toNumber = (address: string) => address.split(".").reduce((sum, octet) => sum * 256 + Number(octet), 0);
const toAddress = (value: number) => [24, 16, 8, 0].map((shift) => (value >>> shift) & 255).join(".");

export const prefixOf = (cidr: string) => Number(cidr.split("/")[1] ?? 32);
export const addressOf = (cidr: string) => cidr.split("/")[0];
export const sizeOf = (cidr: string) => 2 ** (32 - prefixOf(cidr));

/** The address at an offset from the start of a range. */
export function nth(cidr: string, offset: number): string {
  const value = toNumber(addressOf(cidr));
  return toAddress(value - (value % sizeOf(cidr)) + offset);
}

export const masked = (cidr: string) => `${nth(cidr, 0)}/${prefixOf(cidr)}`;

/** Whether a range holds an address, or the first address of another range. */
export const holds = (cidr: string, inner: string) => nth(`${addressOf(inner)}/${prefixOf(cidr)}`, 0) === nth(cidr, 0);

export function* subnetsOf(cidr: string, prefix: number): Generator<string> {
  for (let offset = 0; offset < sizeOf(cidr); offset += 2 ** (32 - prefix)) yield `${nth(cidr, offset)}/${prefix}`;
}

/** The ranges that are left of `cidr` without those in `except`. */
export function without(cidr: string, except: string[]): string[] {
  if (except.some((hole) => prefixOf(hole) <= prefixOf(cidr) && holds(hole, cidr))) return [];
  if (!except.some((hole) => holds(cidr, hole))) return [masked(cidr)];
  return [...subnetsOf(cidr, prefixOf(cidr) + 1)].flatMap((half) => without(half, except));
}

/** Both plugins derive an interface's MAC from its address. */
export function macOf(address: string): string {
  return ["0a:58", ...address.split(".").map((octet) => Number(octet).toString(16).padStart(2, "0"))].join(":");
}
