import { isRecord, type JsonObject } from "../../model/json.ts";
import { SDN_MACVLAN } from "../../model/names.ts";
import type { Condition } from "../../model/objects/meta.ts";
import type * as model from "../../model/objects/workloads.ts";
import { A_FEW, keptAnnotations, object, port, protocol, selector } from "./common.ts";
import * as s from "./shape.ts";

/** The variables of egress routers and of ipfailover. No other variable's value is kept. */
export const NETWORK_VARIABLE = /^(EGRESS|OPENSHIFT_HA)_/;

const TELLING_VARIABLE = /^(EGRESS_SOURCE$|OPENSHIFT_HA_)/;

const reference = s.whole<{ name: string }>({ name: s.must(s.text, "") });
const keyReference = s.whole<{ name: string; key: string }>({ name: s.must(s.text, ""), key: s.must(s.text) });

const checkedVariable = s.struct<model.EnvVar>({
  name: s.must(s.text),
  value: s.text,
  valueFrom: s.whole({
    configMapKeyRef: keyReference,
    secretKeyRef: keyReference,
    fieldRef: s.whole({ fieldPath: s.must(s.text) }),
  }),
});

const variable: s.Shape<model.EnvVar> = (value) => {
  const checked = checkedVariable(value);
  return checked.value === undefined || NETWORK_VARIABLE.test(checked.name) ? checked : { name: checked.name };
};

const briefContainer = {
  name: s.must(s.text, ""),
  image: s.text,
  ports: s.shared(
    s.list(
      s.struct<NonNullable<model.Container["ports"]>[number]>({
        name: s.text,
        containerPort: s.must(port),
        hostPort: port,
        protocol,
      }),
    ),
    A_FEW,
  ),
};

const probeTiming = { periodSeconds: s.integer, timeoutSeconds: s.integer, failureThreshold: s.integer };
const briefProbe = s.struct<Omit<model.Probe, "exec">>(probeTiming);

/** Only the timing of a probe that crosses the network is kept: a command or a header may hold a password. */
const networkProbe: s.Shape<model.Probe> = (value) =>
  (field(value, "exec") ? undefined : briefProbe(value)) as model.Probe;

type BriefContainer = Pick<model.Container, "name" | "image" | "ports" | "resources" | "livenessProbe">;
const briefContainers = s.list(
  s.struct<BriefContainer>({
    ...briefContainer,
    resources: s.shared(s.struct({ requests: s.textMap }), A_FEW),
    livenessProbe: networkProbe,
  }),
);

const wholeContainers = s.list(
  s.whole<model.Container>({
    ...briefContainer,
    env: s.list(variable),
    envFrom: s.list(s.struct({ prefix: s.text, configMapRef: reference, secretRef: reference })),
    resources: s.whole({ requests: s.textMap }),
    securityContext: s.whole({ privileged: s.flag }),
    livenessProbe: s.whole<model.Probe>({ ...probeTiming, exec: s.anything }),
    volumeMounts: s.list(s.whole({ name: s.must(s.text), mountPath: s.must(s.text) })),
  }),
);

const placement = { nodeName: s.commonText, hostNetwork: s.flag, nodeSelector: s.shared(s.textMap) };

const briefSpec = s.struct<Pick<model.PodSpec, keyof typeof placement | "containers" | "initContainers">>({
  ...placement,
  containers: s.shared(briefContainers),
  initContainers: s.shared(briefContainers),
});

const wholeSpec = s.whole<model.PodSpec>({
  ...placement,
  affinity: s.anything,
  tolerations: s.list(s.anything),
  serviceAccountName: s.text,
  imagePullSecrets: s.list(reference),
  containers: wholeContainers,
  initContainers: wholeContainers,
  volumes: s.list(s.whole({ name: s.must(s.text), hostPath: s.whole({ path: s.must(s.text) }) })),
});

function field(value: unknown, key: string): unknown {
  return isRecord(value) ? value[key] : undefined;
}

function hasNetworkVariables(containers: unknown, hostNetwork: unknown): boolean {
  if (!Array.isArray(containers)) return false;
  return containers.some((container: JsonObject | null) => {
    if (hostNetwork && container?.envFrom) return true;
    const env = container?.env;
    return (
      Array.isArray(env) && env.some((entry) => typeof entry?.name === "string" && TELLING_VARIABLE.test(entry.name))
    );
  });
}

/** Whether a pod or a pod template, not yet checked, may be an egress router or ipfailover. Those are rebuilt. */
function isRebuilt(pod: unknown): boolean {
  const spec = field(pod, "spec");
  if (!isRecord(spec)) return false;
  return (
    field(field(field(pod, "metadata"), "annotations"), SDN_MACVLAN) !== undefined ||
    hasNetworkVariables(spec.containers, spec.hostNetwork) ||
    hasNetworkVariables(spec.initContainers, spec.hostNetwork)
  );
}

const containerState = s.struct<Pick<model.ContainerState, "running"> & { terminated?: unknown }>({
  running: s.struct({ startedAt: s.text }),
  terminated: s.struct({ exitCode: s.must(s.integer, 0), reason: s.text, finishedAt: s.text }),
}) as s.Shape<model.ContainerState>;

const restarted = s.list(
  s.struct<Omit<model.ContainerStatus, "ready" | "containerID">>({
    name: s.must(s.text, ""),
    restartCount: s.integer,
    state: containerState,
    lastState: containerState,
  }),
);

/** A count that is an object or a list cannot be compared. It is kept, to be refused with its place. */
function hasRestarted(status: Partial<model.ContainerStatus> | null): boolean {
  const count = status?.restartCount ?? 0;
  return typeof count === "object" || count > 1;
}

/** Only containers that may be in a crash loop are kept. */
const containerStatuses: s.Shape<model.ContainerStatus[]> = (value) =>
  restarted(Array.isArray(value) ? value.filter(hasRestarted) : value);

const podStatus = s.struct<Omit<NonNullable<model.Pod["status"]>, "initContainerStatuses">>({
  containerStatuses,
  phase: s.text,
  podIP: s.text,
  hostIP: s.commonText,
  conditions: s.shared(
    s.list(
      s.struct<Pick<Condition, "type" | "status">>({ type: s.must(s.text), status: s.must(s.text, "Unknown") }),
      ({ type }) => type === "Ready",
    ),
  ),
});

const briefPod = object<model.Pod>({ spec: s.must(briefSpec, {}), status: podStatus });
const wholePod = object<model.Pod>({ spec: s.must(wholeSpec, {}), status: podStatus });

export const pod: s.Shape<model.Pod> = (value) => (isRebuilt(value) ? wholePod(value) : briefPod(value));

const workloadSelector: s.Shape<NonNullable<model.Workload["spec"]["selector"]>> = (value) =>
  field(value, "matchLabels") || field(value, "matchExpressions") ? selector(value) : s.textMap(value);

/** A DeploymentConfig's hooks and custom strategy have variables of their own. */
function withoutVariables(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withoutVariables);
  if (!isRecord(value)) return value;
  const fields = Object.entries(value).filter(([key]) => key !== "env" && key !== "environment");
  return Object.fromEntries(fields.map(([key, inner]) => [key, withoutVariables(inner)]));
}

function workloadWith(spec: s.Shape<model.PodSpec>, map: typeof s.struct): s.Shape<model.Workload> {
  const template = s.struct<model.PodTemplate>({
    metadata: s.struct<Pick<NonNullable<model.PodTemplate["metadata"]>, "labels" | "annotations">>({
      labels: s.textMap,
      annotations: keptAnnotations,
    }),
    spec,
  });
  return object<model.Workload>({
    spec: s.must(
      map<Omit<model.Workload["spec"], "strategy"> & { strategy?: unknown }>({
        replicas: s.integer,
        suspend: s.flag,
        updateStrategy: s.struct({ type: s.text }),
        triggers: s.list(s.struct({ type: s.must(s.text, "") })),
        selector: workloadSelector,
        strategy: (value) => (map === s.whole ? withoutVariables(s.anything(value)) : undefined),
        template,
        jobTemplate: map({ spec: map({ template }) }),
      }) as s.Shape<model.Workload["spec"]>,
      {},
    ),
    status: s.struct({
      observedGeneration: s.integer,
      replicas: s.integer,
      readyReplicas: s.integer,
      updatedReplicas: s.integer,
      availableReplicas: s.integer,
      desiredNumberScheduled: s.integer,
      currentNumberScheduled: s.integer,
      updatedNumberScheduled: s.integer,
      numberReady: s.integer,
      numberAvailable: s.integer,
    }),
  });
}

const briefWorkload = workloadWith(briefSpec, s.struct);
const wholeWorkload = workloadWith(wholeSpec, s.whole);

export const workload: s.Shape<model.Workload> = (value) => {
  const spec = field(value, "spec");
  const template = field(spec, "template") ?? field(field(field(spec, "jobTemplate"), "spec"), "template");
  return isRebuilt(template) ? wholeWorkload(value) : briefWorkload(value);
};
