import { cached } from "../model/collections.ts";
import { WORKLOAD_KINDS } from "../model/kinds.ts";
import type { ConfigMap } from "../model/objects/core.ts";
import { pathOf } from "../model/objects/meta.ts";
import { containersOf, type PodSpec, templateOf } from "../model/objects/workloads.ts";
import type { Objects } from "../model/snapshot.ts";
import { NETWORK_VARIABLE } from "./fields/workloads.ts";

/** Kept with all their keys. */
const PLATFORM_MAPS = new Set(["openshift-network-operator/mtu"]);

/** Linux passes no longer variable to a process. */
const LONGEST_VARIABLE = 128 * 1024;

function withKeys({ data, ...rest }: ConfigMap, keep: (key: string, value: string) => boolean): ConfigMap {
  const entries = Object.entries(data ?? {}).filter(([key, value]) => keep(key, value));
  return entries.length > 0 ? { ...rest, data: Object.fromEntries(entries) } : rest;
}

/** What is held until every workload has been read. CA bundles, which many namespaces copy, are the bulk. */
export function possiblyNeeded(map: ConfigMap): ConfigMap {
  return withKeys(map, (_, value) => value.length <= LONGEST_VARIABLE && !value.includes("-----BEGIN "));
}

/** The ConfigMaps that an egress router or ipfailover takes its variables from, with those keys alone. */
export function neededConfigMaps(objects: Objects): ConfigMap[] {
  const wanted = new Map<string, ((key: string) => boolean)[]>();
  const note = (namespace: string | undefined, spec: PodSpec | undefined): void => {
    const want = (name: string, test: (key: string) => boolean): void => {
      cached(wanted, `${namespace}/${name}`, () => []).push(test);
    };
    for (const { env, envFrom } of containersOf(spec)) {
      for (const { name, valueFrom } of env ?? []) {
        const source = valueFrom?.configMapKeyRef;
        if (source && NETWORK_VARIABLE.test(name)) want(source.name, (key) => key === source.key);
      }
      for (const { prefix = "", configMapRef } of envFrom ?? []) {
        if (configMapRef) want(configMapRef.name, (key) => NETWORK_VARIABLE.test(prefix + key));
      }
    }
  };
  if (objects.ConfigMap.length === 0) return [];
  for (const pod of objects.Pod) note(pod.metadata.namespace, pod.spec);
  for (const kind of WORKLOAD_KINDS) {
    for (const workload of objects[kind]) note(workload.metadata.namespace, templateOf(workload)?.spec);
  }
  return objects.ConfigMap.flatMap((map) => {
    if (PLATFORM_MAPS.has(pathOf(map))) return [map];
    const tests = wanted.get(pathOf(map));
    return tests ? [withKeys(map, (key) => tests.some((test) => test(key)))] : [];
  });
}
