import type { Protocol } from "../../model/objects/core.ts";
import type { Condition, KubeObject, Metadata, OwnerReference } from "../../model/objects/meta.ts";
import type { LabelSelector } from "../../model/selectors.ts";
import * as s from "./shape.ts";

/** Annotations are free text and may hold credentials, so only those of these owners are kept. */
const KEPT_ANNOTATION = new RegExp(
  `^(${[
    String.raw`([\w.-]+\.)?(network\.openshift|sdn-to-ovn|fluxcd|open-cluster-management)\.io/`,
    String.raw`(machine|machineconfiguration|networkoperator|idling\.alpha)\.openshift\.io/`,
    String.raw`(k8s\.ovn\.org|meta\.helm\.sh|egressip-ipam-operator\.redhat-cop\.io)/`,
    String.raw`argocd\.argoproj\.io/tracking-id$`,
    String.raw`k8s\.v1\.cni\.cncf\.io/networks$`,
    String.raw`kubernetes\.io/(config\.mirror|(in|e)gress-bandwidth)$`,
    String.raw`openshift\.io/(node-selector|requester|display-name)$`,
    String.raw`traffic-policy\.network\.alpha\.openshift\.io/local-with-fallback$`,
    String.raw`release\.openshift\.io/version$`,
  ].join("|")})`,
);

/** How many results `shared` remembers, for values that recur from one namespace to the next. */
export const A_FEW = 6;

export const keptAnnotations = s.mapOf(s.text, (key) => KEPT_ANNOTATION.test(key));

const objectName: s.Shape<string> = (value) => {
  const name = s.text(value);
  if (name === "" || name.includes("/")) throw new s.FieldError("must not be empty or hold a slash");
  return name;
};

const ownerReference = s.struct<OwnerReference>({
  apiVersion: s.text,
  kind: s.must(s.text),
  name: s.must(s.text),
  uid: s.text,
  controller: s.flag,
});

export const metadata = s.struct<Metadata>({
  name: s.must(objectName),
  namespace: s.shared(s.text),
  uid: s.text,
  resourceVersion: s.text,
  generation: s.integer,
  creationTimestamp: s.shared(s.text),
  deletionTimestamp: s.text,
  labels: s.shared(s.textMap),
  annotations: keptAnnotations,
  ownerReferences: s.shared(s.list(ownerReference)),
  finalizers: s.texts,
});

/** The shape of a kind, from its fields beside `apiVersion`, `kind` and `metadata`. */
export function object<T extends KubeObject>(fields: s.Fields<Omit<NoInfer<T>, keyof KubeObject>>): s.Shape<T> {
  const head = { apiVersion: s.must(s.text), kind: s.must(s.text), metadata: s.must(metadata, {}) };
  return s.struct<T>({ ...head, ...fields } as s.Fields<T>);
}

const checkedSelector = s.shared(
  s.struct<LabelSelector>({
    matchLabels: s.textMap,
    matchExpressions: s.list(
      s.struct({
        key: s.must(s.text),
        operator: s.must(s.oneOf("In", "NotIn", "Exists", "DoesNotExist")),
        values: s.texts,
      }),
    ),
  }),
  2 * A_FEW,
);

/** OpenShift 3 took `[]` for the selector of everything. */
export const selector: s.Shape<LabelSelector> = (value) =>
  checkedSelector(Array.isArray(value) && value.length === 0 ? {} : value);

const knownProtocol = s.oneOf("TCP", "UDP", "SCTP");
export const protocol: s.Shape<Protocol> = (value) => knownProtocol(s.text(value).toUpperCase() || "TCP");

export const port = s.between(0, 65535);

export const conditions = s.list(
  s.struct<Condition>({
    type: s.must(s.text),
    status: s.must(s.text, "Unknown"),
    reason: s.text,
    message: s.text,
    lastTransitionTime: s.text,
  }),
);
