import { append, cached } from "./collections.ts";
import { type LabelSelector, type Labels, matches } from "./selectors.ts";

/** A list up to this length is scanned, which is quicker than to index it. */
export const SHORT = 32;

/** Finds what a selector may match without a scan. A key is indexed when it is first asked for. */
export class LabelIndex<T extends { readonly labels: Labels | undefined }> {
  private readonly byKey = new Map<string, Map<string, T[]>>();

  constructor(private readonly items: readonly T[]) {}

  /** The fewest items among which all matches are; `undefined` if the selector only excludes. */
  candidates({ matchLabels = {}, matchExpressions = [] }: LabelSelector): readonly T[] | undefined {
    const lists = Object.entries(matchLabels).map(([key, value]) => this.having(key, [value]));
    for (const { key, operator, values = [] } of matchExpressions) {
      if (operator === "In" || operator === "Exists")
        lists.push(this.having(key, operator === "In" ? values : undefined));
    }
    return lists.sort((a, b) => a.length - b.length)[0];
  }

  /** The items that a selector which only excludes does exclude. */
  excluded({ matchExpressions = [] }: LabelSelector): T[] {
    return matchExpressions.flatMap(({ key, operator, values = [] }) =>
      this.having(key, operator === "NotIn" ? values : undefined),
    );
  }

  private having(key: string, values: readonly string[] | undefined): readonly T[] {
    const byValue = cached(this.byKey, key, () => {
      const index = new Map<string, T[]>();
      for (const item of this.items) {
        const value = item.labels?.[key];
        if (typeof value === "string") append(index, value, item);
      }
      return index;
    });
    if (values?.length === 1) return byValue.get(values[0] as string) ?? [];
    return [...(values ? new Set(values) : byValue.keys())].flatMap((value) => byValue.get(value) ?? []);
  }
}

const indexes = new WeakMap<readonly unknown[], LabelIndex<{ labels: Labels | undefined; position: number }>>();

/** The items that match, in their order. A long list is indexed, so it must not change afterwards. */
export function matching<T>(
  selector: LabelSelector,
  items: readonly T[],
  labelsOf: (item: T) => Labels | undefined,
): T[] {
  const isMatch = (item: T): boolean => matches(selector, labelsOf(item));
  if (items.length <= SHORT) return items.filter(isMatch);
  const index = cached(
    indexes,
    items,
    () => new LabelIndex(items.map((item, position) => ({ labels: labelsOf(item), position }))),
  );
  const found = index.candidates(selector)?.toSorted((a, b) => a.position - b.position);
  return (found?.map(({ position }) => items[position] as T) ?? items).filter(isMatch);
}

/** For each requirement that asks for a value, the labels that would meet it. */
function anchorsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string[][] {
  return [
    ...Object.entries(matchLabels).map(([key, value]) => [`${key}=${value}`]),
    ...matchExpressions
      .filter(({ operator }) => operator === "In")
      .map(({ key, values }) => Array.from(new Set(values), (value) => `${key}=${value}`)),
  ];
}

/** The other way round: finds the selectors that some labels may match. Each is filed under its rarest requirement. */
export class SelectorIndex<T> {
  private readonly byLabel = new Map<string, T[]>();
  private readonly others: T[] = [];

  constructor(items: readonly T[], selectorOf: (item: T) => LabelSelector | undefined) {
    const anchored = items.map((item) => ({ item, anchors: anchorsOf(selectorOf(item) ?? {}) }));
    const uses = new Map<string, number>();
    for (const label of anchored.flatMap(({ anchors }) => anchors.flat())) uses.set(label, (uses.get(label) ?? 0) + 1);
    const weight = (labels: readonly string[]): number => labels.reduce((sum, one) => sum + (uses.get(one) ?? 0), 0);
    for (const { item, anchors } of anchored) {
      const [rarest] = anchors.sort((a, b) => weight(a) - weight(b));
      if (!rarest) this.others.push(item);
      for (const label of rarest ?? []) append(this.byLabel, label, item);
    }
  }

  /** In no order. */
  candidates(labels: Labels = {}): T[] {
    return Object.entries(labels)
      .flatMap(([key, value]) => this.byLabel.get(`${key}=${value}`) ?? [])
      .concat(this.others);
  }
}
