import { EVENT_ID, getScalarValue, parseEvents } from "js-yaml";

interface Frame {
  readonly isMapping: boolean;
  /** How many nodes it has had. In a mapping, keys and values alternate. */
  seen: number;
  key: string;
}

/** The line of the key or item at the path, or of its nearest ancestor that is written down. */
export function lineOf(text: string, path: readonly PropertyKey[]): number | undefined {
  const frames: Frame[] = [];
  let best = { depth: 0, offset: -1 };
  for (const event of parseEvents(text, {})) {
    if (event.type === EVENT_ID.DOCUMENT) continue;
    if (event.type === EVENT_ID.POP) {
      frames.pop();
      continue;
    }
    const parent = frames.at(-1);
    const position = parent ? parent.seen++ : 0;
    if (parent && (!parent.isMapping || position % 2 === 0)) {
      const isScalar = event.type === EVENT_ID.SCALAR;
      parent.key = parent.isMapping && isScalar ? getScalarValue(text, event) : String(position);
      if (frames.length > best.depth && frames.every(({ key }, depth) => key === String(path[depth]))) {
        const offset = isScalar ? event.valueStart : event.type === EVENT_ID.ALIAS ? event.anchorStart : event.start;
        best = { depth: frames.length, offset };
      }
    }
    if (event.type === EVENT_ID.MAPPING || event.type === EVENT_ID.SEQUENCE) {
      frames.push({ isMapping: event.type === EVENT_ID.MAPPING, seen: 0, key: "" });
    }
  }
  return best.offset < 0 ? undefined : text.slice(0, best.offset).split("\n").length;
}
