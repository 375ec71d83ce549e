import { groupBy } from "../model/collections.ts";
import type { Finding } from "../model/findings.ts";
import { FLOW_CHANGES, type FlowGroup, type Flows } from "../model/flows.ts";
import { count } from "../model/text.ts";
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
  return services.length > 0
    ? services.map((name) => name.replace("service:", "Service/"))
    : namespaces.map((name) => `Namespace/${name}`);
}

/** One finding for each cause, under the code that its groups name. */
export function flowFindings(flows: Flows): Finding[] {
  const byCause = groupBy(
    FLOW_CHANGES.flatMap((change) => flows[change]),
    ({ cause }) => cause as Cause,
  );
  return Array.from(byCause, ([cause, groups]) => {
    const { code, severity, title, because, fix } = CAUSES[cause];
    const details = groups.map(({ example: { source, destination, port, protocol }, ...group }) => {
      return `${group.summary.split(": ")[0]}. Try: migrate explain ${source} ${destination} ${port}/${protocol}`;
    });
    return { code, severity, objects: groups.flatMap(objectsOf), message: `${title}: ${because}.`, fix, details };
  });
}
