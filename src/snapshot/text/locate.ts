import { EVENT_ID, type Event, getScalarValue, parseEvents } from "js-yaml";
import type { Path } from "../fields/shape.ts";
import { LIMITS } from "../limits.ts";

/** The index of the event after the node that starts at `index`. */
function after(events: readonly Event[], index: number): number {
  let open = 0;
  let at = index;
  do {
    const type = events[at++]?.type;
    if (type === EVENT_ID.MAPPING || type === EVENT_ID.SEQUENCE) open++;
    else if (type === EVENT_ID.POP) open--;
  } while (open > 0 && at < events.length);
  return at;
}

function offsetOf(text: string, events: readonly Event[], path: Path): number {
  let offset = 0;
  let at = 1;
  for (const step of path) {
    const parent = events[at++]?.type;
    if (parent !== EVENT_ID.MAPPING && parent !== EVENT_ID.SEQUENCE) break;
    for (let index = 0; ; index++) {
      const event = events[at];
      if (!event || event.type === EVENT_ID.POP) return offset;
      const isKey = parent === EVENT_ID.MAPPING;
      const found = isKey ? event.type === EVENT_ID.SCALAR && getScalarValue(text, event) === step : index === step;
      if (isKey) at = after(events, at);
      if (found) {
        offset = Math.max(offset, "start" in event ? event.start : "valueStart" in event ? event.valueStart : 0);
        break;
      }
      at = after(events, at);
    }
  }
  return offset;
}

/** The line of a field in YAML or JSON text, or of the nearest field above it that exists. */
export function lineOfPath(text: string, firstLine: number, path: Path): number {
  try {
    const offset = offsetOf(text, parseEvents(text, { maxDepth: LIMITS.depth }), path);
    return firstLine + text.slice(0, offset).split("\n").length - 1;
  } catch {
    return firstLine;
  }
}
