import { formatIp } from "../../../model/addresses.ts";
import { cached, groupBy } from "../../../model/collections.ts";
import type { Finding } from "../../../model/findings.ts";
import { OVN_EGRESS_ASSIGNABLE } from "../../../model/names.ts";
import { refOf } from "../../../model/objects/meta.ts";
import { finding } from "../../codes.ts";
import type { Context, Tenant } from "../../context/index.ts";
import { type Host, isLikelyOnSubnet, isPossiblyOnSubnet, sharesSubnet } from "../../context/nodes.ts";
import { ask, type Choice } from "../../questions.ts";
import { place, type Request } from "./placement.ts";
import { type EgressAddress, egressNodes, type TenantEgress, tenantEgress } from "./sdn-state.ts";

const DENY = "An EgressFirewall denies all outside traffic.";
const NODE_IP = "There is no EgressIP, and traffic leaves with the address of the pod's node.";

const UNHOSTED: Choice<"deny" | "assign" | "node-ip"> = {
  code: "EGRESS_IP_UNHOSTED",
  prompt: "Should this namespace stay cut off from outside the cluster?",
  answers: {
    deny: DENY,
    assign: "OVN puts the addresses on egress nodes, and traffic starts to flow.",
    "node-ip": NODE_IP,
  },
  held: "deny",
};

const CONTESTED: Choice<"deny" | "assign" | "release"> = {
  code: "EGRESS_IP_CONTESTED",
  prompt: "Which project owns the egress IP?",
  answers: {
    deny: DENY,
    assign: "This project gets the address, and its traffic starts to flow. Give this answer for one project only.",
    release:
      "This project gives the address up. Its traffic starts to flow from its other egress IPs, or else from the nodes' addresses.",
  },
  held: "deny",
};

const DISAGREEMENT: Choice<"share" | "node-ip"> = {
  code: "EGRESS_IP_DISAGREEMENT",
  prompt: "Should all the joined projects use these egress IPs?",
  answers: { share: "One EgressIP holds every listed address, for all the joined projects.", "node-ip": NODE_IP },
  held: "share",
};

const SPARE: Choice<"omit" | "assign"> = {
  code: "EGRESS_IP_SPARE",
  prompt: "Should the unused egress IPs come into use?",
  answers: {
    omit: "The EgressIP lists only the addresses that outside hosts see today.",
    assign: "The EgressIP lists them all. OVN uses each one that has a node, so outside firewalls must admit them all.",
  },
  held: "omit",
};

const UNPLACEABLE: Choice<"node-ip" | "deny"> = {
  code: "EGRESS_IP_UNPLACEABLE",
  prompt: "What should happen to a namespace that is left with no egress IP?",
  answers: { "node-ip": NODE_IP, deny: DENY },
  held: "node-ip",
};

export interface PlannedAddress extends Request {
  readonly owner: Tenant;
  readonly today: EgressAddress;
}

export interface EgressPlan {
  readonly states: readonly TenantEgress[];
  /** The nodes that get the label, or have it. */
  readonly pool: readonly Host[];
  readonly assigned: ReadonlyMap<Tenant, readonly PlannedAddress[]>;
  /** The tenants whose outside traffic must be denied. */
  readonly closed: readonly Tenant[];
  readonly findings: readonly Finding[];
}

export function sourceOf({ members }: Tenant): string[] {
  return members.map(refOf);
}

function describing(
  tenant: Tenant,
  addresses: readonly EgressAddress[],
  why: (one: EgressAddress) => unknown,
): Pick<Finding, "objects" | "details"> {
  return {
    objects: sourceOf(tenant),
    details: addresses.map((one) => `${tenant.namespaces[0]}: ${formatIp(one.address)}: ${why(one)}`),
  };
}

/** Only the gravest is asked about, so the others are named with it. */
function troublesOf({ contested, idle }: EgressAddress, agreed: boolean): string {
  return [contested && "another project claims it too", idle, !agreed && "the joined projects' lists differ"]
    .filter(Boolean)
    .join("; ");
}

/** The addresses that the tenant should have under OVN, or "closed". */
function wantedBy(
  { settings }: Context,
  { tenant, addresses, agreed }: TenantEgress,
  findings: Finding[],
): readonly EgressAddress[] | "closed" {
  const contested = addresses.filter((one) => one.contested);
  if (contested.length > 0) {
    const { answer, finding: asking } = ask(settings, CONTESTED, tenant.namespaces);
    findings.push(
      asking({
        ...describing(
          tenant,
          addresses.filter((one) => one.contested || one.idle || !agreed),
          (one) => troublesOf(one, agreed),
        ),
        message:
          "Several projects claim one egress IP, so the SDN drops the outside traffic of them all. OVN would give it to one, and send the others' traffic out with the nodes' addresses.",
        fix: "The plan denies that traffic. Answer for each project under the key EGRESS_IP_CONTESTED/NAMESPACE. Or correct the NetNamespaces, which lets the traffic out at once: that of a project with no egress IP left, from the nodes' addresses.",
      }),
    );
    return answer === "deny" ? "closed" : addresses.filter((one) => answer === "assign" || !one.contested);
  }
  const idle = addresses.filter((one) => one.idle);
  if (idle.length === addresses.length) {
    const { answer, finding: asking } = ask(settings, UNHOSTED, tenant.namespaces);
    findings.push(
      asking({
        ...describing(tenant, idle, (one) => troublesOf(one, agreed)),
        message:
          "No node hosts an egress IP of these namespaces, so the SDN drops their outside traffic. OVN would let it out with the nodes' addresses.",
        fix: "The plan denies that traffic. Answer the question; for one namespace, under the key EGRESS_IP_UNHOSTED/NAMESPACE. Or give the address a node (in a HostSubnet) and plan again. That lets the traffic out at once, and so does removing the egress IP.",
      }),
    );
    return answer === "deny" ? "closed" : answer === "assign" ? addresses : [];
  }
  if (!agreed) {
    const { answer, finding: asking } = ask(settings, DISAGREEMENT, tenant.namespaces);
    findings.push(
      asking({
        ...describing(tenant, addresses, () => "the joined projects' lists differ"),
        message:
          "These projects are joined (they share a netid) but list different egress IPs. The SDN uses whichever list it read last, so the source address can change at any restart.",
        fix: "Give their NetNamespaces the same egressIPs and plan again, or answer the question.",
      }),
    );
    if (answer === "node-ip") return [];
  }
  if (idle.length === 0) return addresses;
  const { answer, finding: asking } = ask(settings, SPARE, tenant.namespaces);
  findings.push(
    asking({
      ...describing(tenant, idle, (one) => one.idle),
      message:
        "Some egress IPs of these namespaces are not in use. OVN would use any of them that it can assign, perhaps instead of the one in use today.",
      fix: `The plan leaves them out. To use them, label a node for each address with ${OVN_EGRESS_ASSIGNABLE} and answer \`assign\`.`,
    }),
  );
  return addresses.filter((one) => answer === "assign" || !one.idle);
}

function candidatesFor({ nodes }: Context, pool: readonly Host[], { address, homes }: EgressAddress): Host[] {
  if (nodes.byAddress.has(address)) return [];
  const holders = homes.map(({ host }) => host).filter((host) => isPossiblyOnSubnet(host, address));
  return pool.filter(
    (host) => isLikelyOnSubnet(host, address) || holders.some((holder) => sharesSubnet(host, holder, address)),
  );
}

function planEgress(context: Context): EgressPlan {
  const findings: Finding[] = [];
  const nodes = context.tenants.length > 0 ? egressNodes(context) : [];
  const states = tenantEgress(context, nodes).filter(({ tenant }) => tenant.namespaces.length > 0);
  const offered = new Set(nodes.map(({ host }) => host));
  const pool = [...context.nodes.hosts.values()].filter(
    (host) => offered.has(host) || host.node.metadata.labels?.[OVN_EGRESS_ASSIGNABLE] !== undefined,
  );
  const closed: Tenant[] = [];
  const requests = states.flatMap((state): PlannedAddress[] => {
    const wanted = wantedBy(context, state, findings);
    if (wanted === "closed") closed.push(state.tenant);
    return (wanted === "closed" ? [] : wanted).map((today) => ({
      address: today.address,
      owner: state.tenant,
      today,
      candidates: candidatesFor(context, pool, today),
    }));
  });
  const owners = groupBy(requests, ({ address }) => address);
  const single = requests.filter(({ address }) => owners.get(address)?.length === 1);
  const placed = place([...single.filter(({ today }) => !today.idle), ...single.filter(({ today }) => today.idle)]);
  const assigned = groupBy(
    requests.filter((request) => placed.has(request)),
    ({ owner }) => owner,
  );

  for (const [tenant, failed] of groupBy(
    requests.filter((request) => !placed.has(request)),
    ({ owner }) => owner,
  )) {
    const why = ({ address }: EgressAddress): string => {
      const [isShared, holder] = [owners.get(address)?.length !== 1, context.nodes.byAddress.get(address)];
      const fitting = failed.find((request) => request.address === address)?.candidates.length;
      const reasons = [
        isShared && "the answers give it to several projects",
        holder ? `it is a node's own address (${holder.name})` : !fitting && "no egress node is on its subnet",
      ].filter(Boolean);
      return reasons.join("; ") || "each egress node on its subnet is full, or holds another address of the project";
    };
    const text = {
      ...describing(
        tenant,
        failed.map(({ today }) => today),
        why,
      ),
      message:
        "OVN could not assign these egress IPs, so the plan leaves them out. Each needs an egress node on its subnet that has room and holds no other address of the project.",
      fix: `Label another node of that subnet with ${OVN_EGRESS_ASSIGNABLE}, or change the address once outside firewalls admit the new one. Set \`machineNetworks\` only if the nodes' own netmask holds the address: OVN goes by that, whatever the setting says.`,
    };
    // Traffic that the SDN drops stays dropped when the address that the user chose for it cannot be had.
    const droppedToday = failed.every(({ today }) => today.idle || today.contested);
    const decision =
      droppedToday || assigned.has(tenant) ? undefined : ask(context.settings, UNPLACEABLE, tenant.namespaces);
    findings.push(decision ? decision.finding(text) : finding("EGRESS_IP_UNPLACEABLE", text));
    if (!assigned.has(tenant) && decision?.answer !== "node-ip") closed.push(tenant);
  }
  return { states, pool, assigned, closed, findings };
}

const plans = new WeakMap<Context, EgressPlan>();

/** Made once: the firewalls close what it leaves without an address. */
export function egressPlanOf(context: Context): EgressPlan {
  return cached(plans, context, () => planEgress(context));
}
