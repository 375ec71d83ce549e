import { groupBy, sortedUnique } from "../model/collections.ts";
import type { Finding } from "../model/findings.ts";
import { FLOW_CHANGES, type FlowGroup, type Flows, mapGroups } from "../model/flows.ts";
import { count, shellWord } from "../model/text.ts";
import { CAUSES, type Cause } from "./codes.ts";

const MOST_QUOTED = 3;

/** What changes, without the reason. */
function gist({ summary }: FlowGroup): string {
  const text = summary.split(": ")[0] as string;
  return `${text[0]?.toLowerCase()}${text.slice(1)}`;
}

function sentence(heading: string, groups: readonly FlowGroup[]): string {
  const more = groups.length - MOST_QUOTED;
  const quoted = groups.slice(0, MOST_QUOTED).map(gist);
  return `${heading}: ${quoted.join("; ")}${more > 0 ? `; and ${count(more, "more group")}` : ""}.`;
}

/** The result in one paragraph. The port that every migration opens gets only a mention. */
export function summarizeFlows({ opened, closed, sourceChanged, unknown }: Flows): string {
  const vxlan = opened.find(({ cause }) => cause === "vxlan-port");
  const others = opened.filter((group) => group !== vxlan);
  if (others.length + closed.length + sourceChanged.length + unknown.length === 0) {
    return `Every flow is unchanged${vxlan ? `, except that pods may now send to ${vxlan.ports[0]}, the SDN's tunnel port` : ""}.`;
  }
  return [
    closed.length > 0 ? sentence("Closed", closed) : "No flow closes.",
    others.length > 0
      ? sentence("Opened", opened)
      : `No flow opens${vxlan ? ` but ${vxlan.ports[0]}, the SDN's tunnel port` : ""}.`,
    ...(sourceChanged.length > 0 ? [sentence("Source address changed", sourceChanged)] : []),
    ...(unknown.length > 0 ? [sentence("Unknown", unknown)] : []),
  ].join(" ");
}

function objectsOf({ destinations, namespaces }: FlowGroup): string[] {
  const services = destinations.filter((name) => name.startsWith("service:") && name !== "service:*");
  return services
    .map((name) => name.replace("service:", "Service/"))
    .concat(namespaces.map((name) => `Namespace/${name}`));
}

function detailOf({ summary, example: { source, destination, port, protocol } }: FlowGroup): string {
  const words = [source, destination, `${port}/${protocol}`].map(shellWord).join(" ");
  return `${summary.split(": ")[0]}. See: migrate explain ${words}`;
}

/**
 * Gives each cause a finding of its own, and adds to each group the codes of the plan's other findings that bear on it.
 */
export function tieFlows(flows: Flows, others: readonly Finding[]): { flows: Flows; findings: Finding[] } {
  const related = (cause: string): Finding[] =>
    others.filter(({ code }) => CAUSES[cause as Cause].related?.includes(code));
  const groups = FLOW_CHANGES.flatMap((change) => flows[change]);
  const findings = Array.from(
    groupBy(groups, ({ cause }) => cause),
    ([cause, like]): Finding => {
      const { code, severity, title, because, fix } = CAUSES[cause as Cause];
      const closes = like.some((group) => flows.closed.includes(group));
      const unheralded = closes && related(cause).every((finding) => finding.severity === "info");
      const message = `${title}: ${because}.`;
      return {
        code,
        severity: unheralded ? "warning" : severity,
        objects: like.flatMap(objectsOf),
        message,
        fix,
        details: like.map(detailOf),
      };
    },
  );
  const tied = mapGroups(flows, (group) => ({
    ...group,
    findings: [...group.findings, ...sortedUnique(related(group.cause).map(({ code }) => code))],
  }));
  return { flows: tied, findings };
}
