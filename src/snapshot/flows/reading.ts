import type { FlowRow, Period, Provenance } from "../../model/observations.ts";

/** One file on its way in: where its rows go, and what it has said of itself. */
export class Reading implements Provenance {
  readonly periods: Period[] = [];
  readonly further = { rows: 0, unresolved: 0 };
  readonly #blindSpots = new Set<string>();
  readonly #doubts = new Map<string, string>();
  #first = Number.POSITIVE_INFINITY;
  #last = Number.NEGATIVE_INFINITY;
  #described = false;

  constructor(
    readonly file: string,
    private readonly onRow: (row: FlowRow) => void,
  ) {}

  get blindSpots(): string[] {
    return [...this.#blindSpots, ...this.#doubts.values()];
  }

  add(row: FlowRow): void {
    const { firstSeen = row.lastSeen, lastSeen = row.firstSeen } = row;
    if (firstSeen !== undefined && firstSeen < this.#first) this.#first = firstSeen;
    if (lastSeen !== undefined && lastSeen > this.#last) this.#last = lastSeen;
    this.onRow(row);
  }

  note(blindSpot: string): void {
    this.#blindSpots.add(blindSpot);
  }

  /** Of a column's unreadable cells, only the first is pointed out. */
  doubt(column: "time" | "count", sentence: string): void {
    if (!this.#doubts.has(column)) this.#doubts.set(column, sentence);
  }

  describe({ periods, blindSpots, further }: Provenance): void {
    this.#described ||= periods.length + blindSpots.length > 0;
    this.periods.push(...periods);
    for (const sentence of blindSpots) this.note(sentence);
    this.further.rows += further?.rows ?? 0;
    this.further.unresolved += further?.unresolved ?? 0;
  }

  /** A file that does not state its period covers, as far as anyone can tell, its first record to its last. */
  finish(): Provenance {
    if (this.#described) return this;
    if (this.#blindSpots.size === 0) this.note("A file does not say how it was recorded, or what it could not see.");
    if (this.#first <= this.#last) this.periods.push({ from: this.#first, to: this.#last });
    else this.note("A file has no times, so the period that it covers is not known.");
    return this;
  }
}
