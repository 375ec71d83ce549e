import { cached } from "../../model/collections.ts";
import type { Cluster } from "../cluster.ts";
import { ALL_ADDRESSES, MULTICAST, Ranges, type Span } from "../ranges.ts";
import type { Rule } from "../rules.ts";

/** Addresses that some rules cannot tell apart. Its spans may run across addresses that are not outside ones. */
export interface AddressClass {
  readonly spans: Span[];
  readonly sample: number;
}

const UNROUTABLE = Ranges.ofCidrs(["0.0.0.0/8", "127.0.0.0/8", "240.0.0.0/4"]);
/** Examples read best with documentation addresses. */
const PREFERRED = [0xcb00710a, 0xc633640a];

/** The addresses that a host outside the cluster may have. */
export function outsideAddresses({ podNetwork, serviceNetwork }: Cluster, reserved: Ranges): Ranges {
  return [podNetwork, serviceNetwork, reserved, MULTICAST, UNROUTABLE].reduce(
    (rest, hole) => rest.minus(hole),
    ALL_ADDRESSES,
  );
}

export class AddressClasses {
  private readonly outside: Ranges;
  private readonly made = new Map<string, AddressClass[]>();

  constructor(
    private readonly cluster: Cluster,
    private readonly reserved: Ranges,
  ) {
    this.outside = outsideAddresses(cluster, reserved);
  }

  /** OVN's own ranges count only where one of today's rules names a part of them, which shows that a host is there. */
  unicast(rules: readonly Rule[], today: readonly Rule[]): AddressClass[] {
    const inUse = today.flatMap(
      ({ addresses }) => addresses?.spans.filter((span) => isWithin(span, this.reserved)) ?? [],
    );
    const classes = this.cut(rules, ALL_ADDRESSES, this.outside);
    if (inUse.length === 0) return classes;
    const named = Ranges.of(inUse);
    return classes.concat(this.cut(rules, named, named));
  }

  multicast(rules: readonly Rule[]): AddressClass[] {
    return this.cut(rules, MULTICAST, MULTICAST);
  }

  private cut(rules: readonly Rule[], whole: Ranges, usable: Ranges): AddressClass[] {
    const sets = [...new Set(rules.flatMap(({ addresses }) => addresses ?? []))];
    return cached(this.made, `${whole.id} ${sets.map(({ id }) => id)}`, () => {
      const bounds = [
        ...new Set([whole, ...sets].flatMap(({ spans }) => spans.flatMap(({ first, last }) => [first, last + 1]))),
      ];
      bounds.sort((a, b) => a - b);
      const classes = new Map<string, { spans: Span[]; sample: number }>();
      for (let index = 1; index < bounds.length; index++) {
        const span = { first: bounds[index - 1] as number, last: (bounds[index] as number) - 1 };
        const sample = this.sampleOf(span, usable);
        if (sample === undefined) continue;
        const key = sets.reduce((text, set, position) => (set.has(sample) ? `${text} ${position}` : text), "");
        const found = cached(classes, key, () => ({ spans: [], sample }));
        found.spans.push(span);
        if (PREFERRED.includes(sample)) found.sample = sample;
      }
      return [...classes.values()];
    });
  }

  /** An address of the span that is no node's. */
  private sampleOf({ first, last }: Span, usable: Ranges): number | undefined {
    const free = (ip: number): boolean =>
      first <= ip && ip <= last && usable.has(ip) && this.cluster.placeAt(ip).kind === "outside";
    const preferred = PREFERRED.find(free);
    if (preferred) return preferred;
    for (const span of usable.spans) {
      const start = Math.max(first, span.first);
      const end = Math.min(last, span.last);
      for (let ip = start + 1; ip <= end; ip++) if (free(ip)) return ip;
      if (free(start)) return start;
    }
    return undefined;
  }
}

export function isWithin({ first, last }: Span, set: Ranges): boolean {
  return set.spans.some((span) => span.first <= first && last <= span.last);
}
