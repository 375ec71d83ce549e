import { type Cidr, parseCidr } from "../model/addresses.ts";
import { cached } from "../model/collections.ts";

export interface Span {
  readonly first: number;
  readonly last: number;
}

/** In order, with those that touch joined. */
export function mergeSpans(spans: readonly Span[]): Span[] {
  const merged: { first: number; last: number }[] = [];
  for (const { first, last } of spans.length > 1 ? spans.toSorted((a, b) => a.first - b.first) : spans) {
    if (first > last) continue;
    const previous = merged[merged.length - 1];
    if (previous && first <= previous.last + 1) previous.last = Math.max(previous.last, last);
    else merged.push({ first, last });
  }
  return merged;
}

const interned = new Map<string, Ranges>();
const parsed = new Map<string, Ranges>();

/** A set of addresses or of ports. Equal sets are one object, so they compare with `===` and serve as keys. */
export class Ranges {
  readonly id = interned.size;
  private common: Map<Ranges, Ranges> | undefined;
  private joint: Map<Ranges, Ranges> | undefined;
  private rest: Map<Ranges, Ranges> | undefined;

  private constructor(readonly spans: readonly Span[]) {}

  static of(spans: readonly Span[]): Ranges {
    const merged = mergeSpans(spans);
    let key = "";
    for (const { first, last } of merged) key += `${first}-${last},`;
    return cached(interned, key, () => new Ranges(merged));
  }

  /** Texts that are no IPv4 network are left out. */
  static ofCidrs(texts: readonly (string | undefined)[]): Ranges {
    return cached(parsed, texts.join(), () => Ranges.of(texts.flatMap((text): Cidr[] | Cidr => parseCidr(text) ?? [])));
  }

  static ofValues(values: readonly number[]): Ranges {
    return Ranges.of(values.map((value) => ({ first: value, last: value })));
  }

  get empty(): boolean {
    return this.spans.length === 0;
  }

  /** The lowest value of a set that is not empty. */
  get first(): number {
    return (this.spans[0] as Span).first;
  }

  has(value: number): boolean {
    let low = 0;
    let high = this.spans.length - 1;
    while (low <= high) {
      const middle = (low + high) >> 1;
      const span = this.spans[middle] as Span;
      if (value < span.first) high = middle - 1;
      else if (value > span.last) low = middle + 1;
      else return true;
    }
    return false;
  }

  or(other: Ranges): Ranges {
    if (this.empty || other === this) return other;
    if (other.empty) return this;
    this.joint ??= new Map();
    return cached(this.joint, other, () => Ranges.of(this.spans.concat(other.spans)));
  }

  and(other: Ranges): Ranges {
    if (other === this) return this;
    this.common ??= new Map();
    return this.common.get(other) ?? cached(this.common, other, () => this.minus(this.minus(other)));
  }

  minus(other: Ranges): Ranges {
    this.rest ??= new Map();
    return this.rest.get(other) ?? cached(this.rest, other, () => Ranges.of(without(this.spans, other.spans)));
  }
}

function without(spans: readonly Span[], holes: readonly Span[]): Span[] {
  const left: Span[] = [];
  let next = 0;
  for (let { first, last } of spans) {
    for (let hole = holes[next]; hole && hole.first <= last; hole = holes[++next]) {
      left.push({ first, last: hole.first - 1 });
      first = Math.max(first, hole.last + 1);
      if (hole.last > last) break;
    }
    left.push({ first, last });
  }
  return left;
}

export const NOTHING = Ranges.of([]);
export const ALL_ADDRESSES = Ranges.ofCidrs(["0.0.0.0/0"]);
export const MULTICAST = Ranges.ofCidrs(["224.0.0.0/4"]);
