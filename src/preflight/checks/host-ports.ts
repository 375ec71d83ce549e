import type { Finding } from "../../model/findings.ts";
import { WORKLOAD_KINDS } from "../../model/kinds.ts";
import { CONTROL_PLANE_LABELS, SDN_NAMESPACE } from "../../model/names.ts";
import { controllerOf, refOf } from "../../model/objects/meta.ts";
import {
  containersOf,
  hasFinished,
  hasHostPort,
  type Pod,
  templateOf,
  type Workload,
} from "../../model/objects/workloads.ts";
import { OPERATOR_OVN_NAMESPACE } from "../../model/privilege.ts";
import { matches } from "../../model/selectors.ts";
import { ovnHostPorts } from "../../tables/host-ports.ts";
import { type CheckInput, drivesOperator } from "../check.ts";
import { finding } from "../codes.ts";

function ownerOf(object: Pod | Workload): string | undefined {
  const owner = controllerOf(object);
  return owner && `${owner.kind}/${object.metadata.namespace}/${owner.name}`;
}

/** OVN's pods are on the host network, and listen on ports that are free under the SDN. */
export function ovnPortsAreFree(input: CheckInput): Finding[] {
  const { snapshot, facts, network } = input;
  const { objects } = snapshot;
  if (!drivesOperator(input) || facts.plugin === "ovn") return [];
  const tcp = ovnHostPorts(facts.version);
  const masters = objects.Node.filter(({ metadata }) =>
    CONTROL_PLANE_LABELS.some((label) => metadata.labels?.[label] !== undefined),
  );
  const workloads = new Map(WORKLOAD_KINDS.flatMap((kind) => objects[kind]).map((one) => [refOf(one), one]));
  const pods = objects.Pod.filter((pod) => (pod.spec.hostNetwork || hasHostPort(pod.spec)) && !hasFinished(pod));
  const withPods = new Set<string>();
  const topOf = (object: Pod | Workload): string => {
    const parent = workloads.get(ownerOf(object) ?? "") ?? object;
    return refOf(workloads.get(ownerOf(parent) ?? "") ?? parent);
  };
  const users = [
    ...pods.map((object) => ({ object, spec: object.spec })),
    ...[...workloads.values()]
      .filter(({ spec, status }) => spec.replicas !== 0 && status?.desiredNumberScheduled !== 0)
      .map((object) => ({ object, spec: templateOf(object)?.spec })),
  ];
  return users.flatMap(({ object, spec }) => {
    const taken = containersOf(spec)
      .flatMap(({ ports = [] }) => ports)
      .flatMap(({ hostPort, containerPort, protocol = "TCP" }) => {
        const port = spec?.hostNetwork ? containerPort : (hostPort ?? 0);
        const geneve = protocol === "UDP" && port === network.genevePort;
        const on = geneve ? "every node" : protocol === "TCP" && tcp.get(port);
        return on ? { port: `${protocol} ${port}`, on } : [];
      });
    if (taken.length === 0 || [SDN_NAMESPACE, OPERATOR_OVN_NAMESPACE].includes(object.metadata.namespace ?? ""))
      return [];
    const top = topOf(object);
    // Its pods show where a workload runs. Its template does not, since tolerations are not kept.
    if (object.kind === "Pod") withPods.add(top);
    else if (withPods.has(top)) return [];
    const mayBeOnMaster = masters.some(({ metadata: { name, labels } }) =>
      spec?.nodeName ? spec.nodeName === name : matches({ matchLabels: spec?.nodeSelector }, labels),
    );
    return taken
      .filter(({ on }) => on === "every node" || mayBeOnMaster)
      .map(({ port, on }) =>
        finding("OVN_PORT_TAKEN", {
          ...(on !== "every node" && !spec?.nodeName && { severity: "warning" }),
          objects: [top],
          message:
            "These workloads take a port of the hosts on which OVN-Kubernetes listens. On a node that has both, one of the two cannot start, and if it is OVN the node has no pod network.",
          fix: "Give them another port, or keep them off those nodes, before the migration.",
          details: [`${top}: ${port}, which OVN needs on ${on}`],
        }),
      );
  });
}
