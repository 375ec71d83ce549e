import type * as core from "../../model/objects/core.ts";
import { conditions, object, port, protocol } from "./common.ts";
import * as s from "./shape.ts";

export const node = object<core.Node>({
  spec: s.struct({
    unschedulable: s.flag,
    providerID: s.text,
    taints: s.list(s.struct({ key: s.must(s.text), value: s.text, effect: s.must(s.text) })),
  }),
  status: s.struct({
    addresses: s.list(s.struct({ type: s.must(s.text), address: s.must(s.text) })),
    allocatable: s.textMap,
    conditions,
    nodeInfo: s.struct({ bootID: s.text, kubeletVersion: s.text, operatingSystem: s.text, architecture: s.text }),
  }),
});

export const namespace = object<core.Namespace>({ status: s.struct({ phase: s.text }) });

const trafficPolicy = s.oneOf("Cluster", "Local");

export const service = object<core.Service>({
  spec: s.must(
    s.whole({
      type: s.oneOf("ClusterIP", "NodePort", "LoadBalancer", "ExternalName"),
      clusterIP: s.text,
      selector: s.textMap,
      ports: s.list(
        s.whole({ name: s.text, protocol, port: s.must(port), targetPort: s.integerOrText, nodePort: port }),
      ),
      externalIPs: s.texts,
      externalName: s.text,
      externalTrafficPolicy: trafficPolicy,
      internalTrafficPolicy: trafficPolicy,
      sessionAffinity: s.text,
      sessionAffinityConfig: s.struct({ clientIP: s.struct({ timeoutSeconds: s.integer }) }),
    }),
    {},
  ),
  status: s.struct({ loadBalancer: s.struct({ ingress: s.list(s.struct({ ip: s.text, hostname: s.text })) }) }),
});

const targetRef = s.struct<core.TargetRef>({ kind: s.text, name: s.text, namespace: s.shared(s.text) });
const ports = s.shared(s.list(s.struct<core.EndpointPort>({ name: s.text, protocol, port })));
const addresses = s.list(s.struct<core.EndpointAddress>({ ip: s.must(s.text), nodeName: s.commonText, targetRef }));

export const endpoints = object<core.Endpoints>({
  subsets: s.list(s.struct({ addresses, notReadyAddresses: addresses, ports })),
});

export const endpointSlice = object<core.EndpointSlice>({
  addressType: s.text,
  ports,
  endpoints: s.list(
    s.struct({
      addresses: s.must(s.texts, []),
      nodeName: s.commonText,
      targetRef,
      conditions: s.shared(s.whole({ ready: s.flag, serving: s.flag })),
    }),
  ),
});

export const configMap = object<core.ConfigMap>({ data: s.textMap });
