import type { Check, Coverage, Share } from "../model/evidence.ts";
import { count } from "../model/text.ts";

const MOST_LINES = 25;

/** A line for each fault, up to a screenful. */
export function faultLines(checks: readonly Check[]): string[] {
  const faults = checks.filter(({ ok }) => !ok);
  const lines = faults.slice(0, MOST_LINES).map(({ subject, message }) => `${subject}: ${message}`);
  return faults.length > MOST_LINES
    ? [...lines, `... and ${faults.length - MOST_LINES} more; \`migrate verify -o json\` lists all.`]
    : lines;
}

export function coverageText(probes: number, { nodes, podClasses, namespaces, services }: Coverage): string {
  const share = ({ covered, total }: Share, noun: string): string => `${covered} of ${total} ${noun}`;
  return `${count(probes, "probe")} covered ${share(nodes, "nodes")}, ${share(podClasses, "classes of pods")} in ${share(namespaces, "namespaces")}, and ${share(services, "Services")}.`;
}
