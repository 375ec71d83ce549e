import { createHash } from "node:crypto";

/** Objects as an API server returns them: sorted keys, defaults filled in, and ids that do not compress. */

export const CREATED = "2024-03-05T09:14:27Z";

export function hex(seed: string, length: number): string {
  return createHash("sha256").update(seed).digest("hex").slice(0, length);
}

export function uid(seed: string): string {
  return hex(seed, 32).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export function object(apiVersion: string, kind: string, path: string, fields = {}, metadata = {}) {
  const [name, namespace] = path.split("/").reverse();
  const id = uid(`${kind}/${path}`);
  const resourceVersion = String(Number.parseInt(id.slice(0, 7), 16));
  const all = {
    apiVersion,
    kind,
    metadata: sorted({ creationTimestamp: CREATED, name, namespace, resourceVersion, uid: id, ...metadata }),
    ...fields,
  };
  return sorted(all);
}

function sorted<T extends object>(fields: T): T {
  const entries = Object.entries(fields).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries.sort(([a], [b]) => (a < b ? -1 : 1))) as T;
}

export function condition(type: string, status = "True") {
  return { lastTransitionTime: CREATED, status, type };
}

export function container(app: string, namespace: string, port: number) {
  return {
    env: [
      { name: "LOG_LEVEL", value: "info" },
      { name: "DATABASE_PASSWORD", value: `hunter2-${hex(namespace, 8)}` },
    ],
    image: `registry.example.com/${namespace}/${app}:1.4`,
    imagePullPolicy: "IfNotPresent",
    name: app,
    ports: [{ containerPort: port, name: "main", protocol: "TCP" }],
    resources: { requests: { cpu: "50m", memory: "128Mi" } },
    terminationMessagePath: "/dev/termination-log",
  };
}

export interface PodFacts {
  namespace: string;
  name: string;
  app: string;
  labels: Record<string, string>;
  owner: { kind: string; name: string };
  port: number;
  node: { name: string; ip: string };
  /** Absent on the host's network. */
  ip?: string;
}

export function pod({ namespace, name, app, labels, owner, port, node, ip }: PodFacts) {
  const spec = container(app, namespace, port);
  const podIP = ip ?? node.ip;
  const token = `kube-api-access-${hex(name, 5)}`;
  const fields = {
    spec: {
      containers: [{ ...spec, volumeMounts: [{ mountPath: "/var/run/secrets/kubernetes.io", name: token }] }],
      dnsPolicy: "ClusterFirst",
      ...(ip ? {} : { hostNetwork: true }),
      nodeName: node.name,
      restartPolicy: "Always",
      serviceAccountName: "default",
      tolerations: ["not-ready", "unreachable"].map((taint) => ({
        effect: "NoExecute",
        key: `node.kubernetes.io/${taint}`,
        operator: "Exists",
      })),
      volumes: [{ name: token, secret: { secretName: "default-token" } }],
    },
    status: {
      conditions: ["Ready", "PodScheduled"].map((type) => condition(type)),
      containerStatuses: [
        { containerID: `cri-o://${hex(`${namespace}/${name}`, 64)}`, name: app, ready: true, restartCount: 0 },
      ],
      hostIP: node.ip,
      phase: "Running",
      podIP,
      qosClass: "Burstable",
      startTime: CREATED,
    },
  };
  return object("v1", "Pod", `${namespace}/${name}`, fields, {
    annotations: {
      "k8s.v1.cni.cncf.io/network-status": JSON.stringify([{ name: "openshift-sdn", ips: [podIP], default: true }]),
      "openshift.io/scc": "restricted-v2",
    },
    labels,
    ownerReferences: [
      { apiVersion: "apps/v1", controller: true, ...owner, uid: uid(`${owner.kind}/${namespace}/${owner.name}`) },
    ],
  });
}

export interface Backend {
  ip: string;
  nodeName?: string;
  targetRef?: { kind: string; name: string; namespace: string };
}

/** A Service with its Endpoints, and its EndpointSlices of 100 backends each. */
export function* service(path: string, clusterIP: string, port: number, backends: Backend[], selector?: object) {
  const name = path.split("/")[1];
  const ports = [{ name: "main", port, protocol: "TCP" }];
  const spec = { clusterIP, ports: [{ ...ports[0], targetPort: port }], selector, type: "ClusterIP" };
  yield object("v1", "Service", path, { spec: sorted(spec), status: { loadBalancer: {} } });
  yield object("v1", "Endpoints", path, { subsets: [{ addresses: backends, ports }] });
  for (let start = 0; start < backends.length; start += 100) {
    const endpoints = backends
      .slice(start, start + 100)
      .map(({ ip, ...rest }) => ({ addresses: [ip], conditions: { ready: true }, ...rest }));
    const labels = { "kubernetes.io/service-name": name };
    const fields = { addressType: "IPv4", endpoints, ports };
    yield object("discovery.k8s.io/v1", "EndpointSlice", `${path}-${start / 100}`, fields, { labels });
  }
}
