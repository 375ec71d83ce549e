import type { LabelSelector } from "../selectors.ts";
import type { Protocol } from "./core.ts";
import type { Condition, KubeObject, Metadata } from "./meta.ts";

export interface EnvVar {
  name: string;
  value?: string;
  valueFrom?: {
    configMapKeyRef?: { name: string; key: string };
    secretKeyRef?: { name: string; key: string };
    fieldRef?: { fieldPath: string };
  };
}

export interface Probe {
  exec?: unknown;
  periodSeconds?: number;
  timeoutSeconds?: number;
  failureThreshold?: number;
}

export interface Container {
  name: string;
  image?: string;
  env?: EnvVar[];
  envFrom?: { prefix?: string; configMapRef?: { name: string }; secretRef?: { name: string } }[];
  ports?: { name?: string; containerPort: number; hostPort?: number; protocol?: Protocol }[];
  resources?: { requests?: Record<string, string> };
  securityContext?: { privileged?: boolean };
  volumeMounts?: { name: string; mountPath: string }[];
  livenessProbe?: Probe;
}

export interface PodSpec {
  nodeName?: string;
  hostNetwork?: boolean;
  nodeSelector?: Record<string, string>;
  affinity?: unknown;
  tolerations?: unknown[];
  serviceAccountName?: string;
  imagePullSecrets?: { name: string }[];
  containers?: Container[];
  initContainers?: Container[];
  volumes?: { name: string; hostPath?: { path: string } }[];
}

export interface ContainerState {
  waiting?: { reason?: string; message?: string };
  running?: { startedAt?: string };
  terminated?: { exitCode: number; reason?: string; message?: string; finishedAt?: string };
}

export interface ContainerStatus {
  name: string;
  ready?: boolean;
  restartCount?: number;
  containerID?: string;
  state?: ContainerState;
  lastState?: ContainerState;
}

export interface Pod extends KubeObject {
  spec: PodSpec;
  status?: {
    phase?: string;
    podIP?: string;
    hostIP?: string;
    conditions?: Condition[];
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export interface PodTemplate {
  metadata?: Partial<Metadata>;
  spec?: PodSpec;
}

/** Any controller of pods. */
export interface Workload extends KubeObject {
  spec: {
    replicas?: number;
    suspend?: boolean;
    /** How pods are replaced: `strategy` in a Deployment, `triggers` in a DeploymentConfig, else `updateStrategy`. */
    strategy?: { type?: string; rollingUpdate?: { maxUnavailable?: number | string } };
    updateStrategy?: { type?: string };
    triggers?: { type: string }[];
    /** Bare labels in a DeploymentConfig and a ReplicationController. */
    selector?: LabelSelector | Record<string, string>;
    template?: PodTemplate;
    jobTemplate?: { spec?: { template?: PodTemplate } };
  };
  status?: {
    observedGeneration?: number;
    replicas?: number;
    readyReplicas?: number;
    updatedReplicas?: number;
    availableReplicas?: number;
    desiredNumberScheduled?: number;
    currentNumberScheduled?: number;
    updatedNumberScheduled?: number;
    numberReady?: number;
    numberAvailable?: number;
  };
}

export function templateOf({ spec }: Workload): PodTemplate | undefined {
  return spec.template ?? spec.jobTemplate?.spec?.template;
}

export function containersOf(spec: PodSpec | undefined): Container[] {
  return [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
}

/** Quick enough to sift every pod with. */
export function hasHostPort(spec: PodSpec | undefined): boolean {
  return Boolean(spec?.containers?.some(takesHostPort) || spec?.initContainers?.some(takesHostPort));
}

function takesHostPort({ ports }: Container): boolean {
  return ports?.some(({ hostPort }) => hostPort) ?? false;
}

export function hasFinished({ status }: Pod): boolean {
  return status?.phase === "Succeeded" || status?.phase === "Failed";
}
