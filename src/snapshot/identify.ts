import { isRecord, type JsonObject } from "../model/json.ts";
import { KIND_NAMES, KINDS, type Kind, kindOf, SDN_KINDS } from "../model/kinds.ts";
import { groupOf, type ResourceType } from "../model/objects/meta.ts";
import { nearNames } from "../model/text.ts";

export interface Identified {
  readonly kind: Kind;
  /** Only OpenShift 3 served this API version. */
  readonly legacy: boolean;
}

const OLD_VERSIONS = new Map<string, Identified>([
  ...SDN_KINDS.map((kind) => [`v1 ${kind}`, { kind, legacy: true }] as const),
  ...(["NetworkPolicy", "Deployment", "DaemonSet", "ReplicaSet"] as const).map(
    (kind) => [`extensions/v1beta1 ${kind}`, { kind, legacy: true }] as const,
  ),
  // Manifests kept these spellings long after 3.11, because `oc` went on accepting them.
  ["v1 DeploymentConfig", { kind: "DeploymentConfig", legacy: false }],
  ["v1 Template", { kind: "Template", legacy: false }],
  // `oc get projects` shows Namespaces under another name.
  ["v1 Project", { kind: "Namespace", legacy: true }],
  ["project.openshift.io/v1 Project", { kind: "Namespace", legacy: false }],
]);

/** Lists repeat one type many times over. */
let last: (ResourceType & { identified: Identified | undefined }) | undefined;

export function identify({ apiVersion, kind }: ResourceType): Identified | undefined {
  if (last?.kind !== kind || last.apiVersion !== apiVersion) {
    const current = kindOf({ apiVersion, kind });
    const identified = current ? { kind: current, legacy: false } : OLD_VERSIONS.get(`${apiVersion} ${kind}`);
    last = { apiVersion, kind, identified };
  }
  return last.identified;
}

function simplified(text: string): string {
  return text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[^a-z0-9]/g, "");
}

const BY_SIMPLE_NAME = new Map(
  Object.values(KINDS).map((type): [string, ResourceType] => [simplified(groupOf(type) + type.kind), type]),
);

/** What a type that `identify` does not know is a misspelling of. To pass over such an object would lose it silently. */
export function misspeltType(type: ResourceType): ResourceType | undefined {
  const group = groupOf(type);
  const alike = BY_SIMPLE_NAME.get(simplified(group + type.kind));
  if (alike || (group.includes(".") && !/^network(ing)?\.(openshift|k8s)\.io$/.test(group))) return alike;
  const [name] = nearNames(type.kind, [...SDN_KINDS, "NetworkPolicy"]) as Kind[];
  return name && Math.abs(name.length - type.kind.length) <= 2 ? KINDS[name] : undefined;
}

/** The kind that a name such as `hostsubnets` or `networks.operator.openshift.io` means, if only one. */
export function kindOfResource(resource: string): Kind | undefined {
  const [name, ...group] = resource.toLowerCase().split(".");
  const fits = KIND_NAMES.filter((candidate) => {
    const { apiVersion, kind, plural } = KINDS[candidate];
    return (name === plural || name === kind.toLowerCase()) && apiVersion.startsWith(group.join("."));
  });
  return fits.length === 1 ? fits[0] : undefined;
}

/** Where an Insights archive keeps objects, which it often saves without their kind. */
const INSIGHTS_PATHS: readonly [RegExp, Kind][] = [
  [/(^|\/)config\/network\.json$/, "ConfigNetwork"],
  [/(^|\/)config\/version\.json$/, "ClusterVersion"],
  [/(^|\/)config\/infrastructure\.json$/, "Infrastructure"],
  [/(^|\/)config\/featuregate\.json$/, "FeatureGate"],
  [/(^|\/)config\/node\/[^/]+\.json$/, "Node"],
  [/(^|\/)config\/hostsubnet\/[^/]+\.json$/, "HostSubnet"],
  [/(^|\/)config\/clusteroperator\/[^/]+\.json$/, "ClusterOperator"],
  [/(^|\/)config\/machineconfigpools\/[^/]+\.json$/, "MachineConfigPool"],
];

export function insightsKind(file: string): Kind | undefined {
  return INSIGHTS_PATHS.find(([path]) => path.test(file))?.[1];
}

/** The type of an object that does not state it, from its `selfLink` or its place in an Insights archive. */
export function inferType(object: JsonObject, file: string): ResourceType | undefined {
  if (!isRecord(object.metadata)) return undefined;
  const { selfLink } = object.metadata;
  const link = /^\/(?:o?api|apis\/([^/]+))\/v[^/]+\/(?:namespaces\/[^/]+\/)?([^/]+)\/[^/]+$/.exec(
    typeof selfLink === "string" ? selfLink : "",
  );
  const kind = link ? kindOfResource(link[1] ? `${link[2]}.${link[1]}` : `${link[2]}`) : insightsKind(file);
  return kind && KINDS[kind];
}
