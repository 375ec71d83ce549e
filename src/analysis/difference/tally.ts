import type { Host } from "../places.ts";
import type { NodeCell } from "./nodes.ts";
import type { Hit, Shift } from "./survey.ts";

/** Gathers the things that shift in the same way. */
export class Tally<T> {
  readonly rows: { readonly shift: Placed; readonly key: string; readonly items: T[] }[] = [];

  add(shifts: readonly Placed[], item: T, key = ""): void {
    for (const shift of shifts) {
      const row = this.rows.find(
        (known) => known.shift.change === shift.change && known.shift.ports === shift.ports && known.key === key,
      );
      if (row) row.items.push(item);
      else this.rows.push({ shift, key, items: [item] });
    }
  }
}

/** A shift, with the nodes for which it holds. */
export interface Placed extends Shift, Pick<Hit, "via" | "when" | "own"> {
  /** The nodes that are dialled. */
  readonly nodes?: readonly NodeCell[];
}

function keyOfCells(cells: readonly NodeCell[] | undefined): string {
  return cells?.map(({ id }) => id).join() ?? "any";
}

export function placementKey({ via, when, nodes }: Placed): string {
  return `${keyOfCells(via)} ${when} ${keyOfCells(nodes)}`;
}

/** Tries one node of each cell. */
export function onEachNode(cells: readonly NodeCell[], judge: (host: Host) => readonly Shift[]): readonly Placed[] {
  if (cells.length === 1) return judge((cells[0] as NodeCell).one);
  const tally = new Tally<NodeCell>();
  for (const cell of cells) tally.add(judge(cell.one), cell);
  return tally.rows.map(({ shift, items }) => (items.length === cells.length ? shift : { ...shift, via: items }));
}

/**
 * Tries each cell as the node that is dialled: from that very node, and from another node of each cell.
 * @param anySource one other node is enough, since nothing depends on which it is
 */
export function betweenNodes(
  cells: readonly NodeCell[],
  anySource: boolean,
  judge: (from: Host, to: Host) => readonly Shift[],
): Placed[] {
  const targets = new Tally<{ cell: NodeCell; placed: Placed }>();
  for (const cell of cells) {
    const others = cells.flatMap((other) =>
      other !== cell ? other : cell.another ? { ...cell, one: cell.another } : [],
    );
    const same = judge(cell.one, cell.one);
    const remote =
      others.length > 0 ? onEachNode(anySource ? others.slice(0, 1) : others, (host) => judge(host, cell.one)) : [];
    const isLike = (a: Placed, b: Placed): boolean => a.change === b.change && a.ports === b.ports && !a.via && !b.via;
    const all: Placed[] = [
      ...same.map(
        (shift): Placed => (remote.some((other) => isLike(shift, other)) ? shift : { ...shift, when: "same-node" }),
      ),
      ...remote.flatMap((shift): Placed | [] =>
        same.some((own) => isLike(shift, own)) ? [] : { ...shift, when: "other-node" },
      ),
    ];
    for (const placed of all) targets.add([placed], { cell, placed }, placementKey(placed));
  }
  return targets.rows.map(({ items }) => ({ ...(items[0]?.placed as Placed), nodes: items.map(({ cell }) => cell) }));
}
