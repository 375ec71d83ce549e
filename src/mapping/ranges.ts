import { cidrsBetween, formatCidr, parseCidr, parseCidrs } from "../model/addresses.ts";
import { joined } from "../model/collections.ts";
import type { PolicyPeer } from "../model/objects/policy.ts";

/** The addresses from `first` to `last`. A list of ranges is always sorted and disjoint. */
export interface Range {
  readonly first: number;
  readonly last: number;
}

export const ANYWHERE = "0.0.0.0/0";

export function unionOf(ranges: readonly Range[]): Range[] {
  const merged: { first: number; last: number }[] = [];
  for (const { first, last } of ranges.toSorted((a, b) => a.first - b.first)) {
    const previous = merged.at(-1);
    if (previous && first <= previous.last + 1) previous.last = Math.max(previous.last, last);
    else merged.push({ first, last });
  }
  return merged;
}

export function rangesOf(addresses: readonly number[]): Range[] {
  return unionOf(addresses.map((address) => ({ first: address, last: address })));
}

export function without(range: Range, holes: readonly Range[]): Range[] {
  const left: Range[] = [];
  let next = range.first;
  for (const hole of holes) {
    if (hole.first > range.last) break;
    if (hole.first > next) left.push({ first: next, last: hole.first - 1 });
    next = Math.max(next, hole.last + 1);
  }
  return next <= range.last ? [...left, { first: next, last: range.last }] : left;
}

/** Whether any address of the range is in the list. */
export function touches(ranges: readonly Range[], { first, last }: Range): boolean {
  let low = 0;
  for (let high = ranges.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if ((ranges[middle] as Range).last < first) low = middle + 1;
    else high = middle;
  }
  return low < ranges.length && (ranges[low] as Range).first <= last;
}

export function holds(ranges: readonly Range[], address: number): boolean {
  return touches(ranges, { first: address, last: address });
}

export function cidrsOf(ranges: readonly Range[]): string[] {
  return joined(ranges, ({ first, last }) => cidrsBetween(first, last)).map(formatCidr);
}

/** The IPv4 addresses that a peer's ipBlock matches. */
export function blockRanges({ ipBlock }: PolicyPeer): Range[] {
  const cidr = parseCidr(ipBlock?.cidr);
  return cidr ? without(cidr, unionOf(parseCidrs(ipBlock?.except ?? []))) : [];
}

export function hasHostBits(text: string): boolean {
  const cidr = parseCidr(text);
  return cidr !== undefined && parseCidr(text.replace(/\d+$/, "32"))?.first !== cidr.first;
}
