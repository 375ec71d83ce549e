import type { Reach } from "../coverage.ts";
import { insightsKind } from "../identify.ts";

/** What a file's path, within a folder or an archive, says about it. */
export interface Role {
  /** `ignored`: never opened. `data`: must hold objects. `unknown`: read if it looks like objects. */
  readonly is: "ignored" | "data" | "unknown";
  readonly reach: Reach;
  readonly namespace?: string;
}

/** `namespaces/NS/NS.yaml`, or `namespaces/NS/GROUP/...` with the group `core`, `pods` or any other. */
const GATHERED_NAMESPACE =
  /(?:^|\/)namespaces\/([^/]+)\/(\1\.(?:yaml|json)$|(?:core|pods|apps|batch|policy|autoscaling|[\w-]+(?:\.[\w-]+)+)\/.+)/;
const GATHERED_CLUSTER = /(?:^|\/)cluster-scoped-resources\/(.+)/;
const NEVER_NEEDED = /^(core\/(secrets|events)|events\.k8s\.io\/|(apiextensions\.k8s|oauth\.openshift)\.io\/)/;
const LOGS = /\.log(\.(\d[\w-]*|gz))*$|(^|\/)(audit_logs|host_service_logs|static-pods|insights-data|etcd_info)\//;
/** Beside the two folders of objects, a must-gather has metrics, router configuration and the like. */
const IN_GATHER = /-sha256-[\da-f]+\/[^/]+\//;
const CLUTTER =
  /(^|\/)(\.git|__MACOSX|node_modules|\.\.[\w.]+)\/|(^|\/)(\._|(timestamp|version|event-filter\.html|(must-)?gather\.logs)$)/;
const INSIGHTS =
  /(^|\/)(config\/(netnamespaces\.json|(clusteroperator|pod|pdbs|machines|machineconfigs)\/.+)|conditional\/namespaces\/.+|machinesets\/[^/]+\/[^/]+\.json)$/;

const INSIGHTS_CONFIG_MAPS = /(^|\/)config\/configmaps\/[^/]+\/[^/]+\/[^/]+$/;

export function roleOf(path: string): Role {
  if (CLUTTER.test(path)) return { is: "ignored", reach: "export" };
  const inCluster = GATHERED_CLUSTER.exec(path)?.[1];
  const [, namespace, inNamespace] = (inCluster ? undefined : GATHERED_NAMESPACE.exec(path)) ?? [];
  const gathered = inCluster ?? inNamespace;
  if (INSIGHTS_CONFIG_MAPS.test(path)) return { is: "ignored", reach: "insights" };
  if (path.endsWith(".json") && (INSIGHTS.test(path) || insightsKind(path))) {
    const owner = /\/clusteroperator\/[^/]+\/[^/]+\/([^/]+)\/[^/]+$/.exec(path)?.[1];
    return { is: "unknown", reach: "insights", namespace: owner };
  }
  if (gathered === undefined) {
    const isSecret = /(^|\/)secrets?\.(ya?ml|json)(\.gz)?$/.test(path) && !/namespaces?\/secrets?\./.test(path);
    const isLog = LOGS.test(path) || (IN_GATHER.test(path) && !/\.ya?ml$/.test(path));
    return { is: isSecret || isLog ? "ignored" : "unknown", reach: "export" };
  }
  const needed = /\.(ya?ml|json)(\.gz)?$/.test(gathered) && !NEVER_NEEDED.test(gathered);
  // An Insights archive has these folders too, with JSON files that state no kind.
  const is = gathered.endsWith(".json") ? "unknown" : "data";
  return { is: needed ? is : "ignored", reach: "gather", namespace };
}

/** Whether the start of a file is that of objects, of one of the two tables, or of a summary of NetNamespaces. */
export function looksLikeData(head: string): boolean {
  return /^[ \t{[,-]*["']?(apiVersion|kind|items|metadata)["']?\s*:|"(apiVersion|kind|netID)"\s*:|^[ \t]*NAME\s+(HOST\s|NETID)/m.test(
    head,
  );
}
