import type { FlowGroup, Flows } from "../model/flows.ts";
import type { Tone } from "./document.ts";

export type Direction = keyof Flows;

/** In the order in which a reviewer should read them. */
export const DIRECTIONS: Readonly<Record<Direction, { label: string; effect: string; tone: Tone }>> = {
  closed: { label: "closes", effect: "more closed", tone: "bad" },
  opened: { label: "opens", effect: "more open", tone: "caution" },
  unknown: { label: "unknown", effect: "unknown", tone: "bad" },
  sourceChanged: { label: "new source", effect: "new source address", tone: "neutral" },
};

export interface DirectedGroup {
  readonly direction: Direction;
  readonly group: FlowGroup;
}

export function allGroups(flows: Flows): DirectedGroup[] {
  return (Object.keys(DIRECTIONS) as Direction[]).flatMap((direction) =>
    flows[direction].map((group) => ({ direction, group })),
  );
}
