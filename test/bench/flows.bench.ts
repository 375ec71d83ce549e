// Usage: npm run bench -- flows [SCALE] [MODE]
// The flow difference on the largest cluster, against JSON.parse on its objects and against a tenth of that cluster.
import { flowDifference, stockDifference } from "../../src/analysis/difference.ts";
import { mapCluster } from "../../src/mapping/index.ts";
import { targetNetwork } from "../../src/mapping/network.ts";
import { factsOf } from "../../src/model/facts.ts";
import { settingsSchema } from "../../src/model/settings.ts";
import { Collector } from "../../src/snapshot/collector.ts";
import { Documents } from "../../src/snapshot/documents.ts";
import { largeCluster } from "./cluster/generate.ts";
import { printRatio, timed } from "./cluster/measure.ts";

type Mode = "networkpolicy" | "multitenant";

/** Peers that select every namespace, or all but the policy's own. */
function broadPeer(namespace: string, index: number) {
  const notOwn = { matchExpressions: [{ key: "kubernetes.io/metadata.name", operator: "NotIn", values: [namespace] }] };
  return [
    { namespaceSelector: {} },
    { namespaceSelector: {}, podSelector: { matchLabels: { app: "monitor" } } },
    { namespaceSelector: { matchExpressions: [{ key: "tier", operator: "Exists" }] } },
    { namespaceSelector: notOwn },
  ][index % 4];
}

/** Makes the cluster harder: half of the tenants select every namespace, and one Service in ten is exposed. */
function hardened(object) {
  const { namespace = "", name } = object.metadata;
  const index = Number(/^tenant-(\d+)$/.exec(namespace)?.[1]);
  if (name === "allow-routers" && index % 2 === 0) {
    object.spec.ingress.push({ from: [broadPeer(namespace, index / 2)], ports: [{ port: 8080, protocol: "TCP" }] });
  } else if (name === "fence-db") {
    object.spec.egress.push({ to: [{ namespaceSelector: {} }], ports: [{ port: 53, protocol: "UDP" }] });
  } else if (object.kind === "Service" && index % 10 === 1) {
    const type = index % 20 === 1 ? "NodePort" : "LoadBalancer";
    Object.assign(object.spec, { type, externalTrafficPolicy: index % 100 === 11 ? "Local" : "Cluster" });
    object.spec.ports[0].nodePort = 30000 + Math.floor(index / 10);
    if (type === "LoadBalancer")
      object.status.loadBalancer.ingress = [{ ip: `192.168.${32 + (index >> 8)}.${index & 255}` }];
  }
  return object;
}

/** In multitenant mode the policies are there too, and dormant. */
function* objectsOf(scale: number, mode: Mode) {
  for (const object of largeCluster({ scale, mode })) yield hardened(object);
  if (mode === "networkpolicy") return;
  for (const object of largeCluster({ scale })) if (object.kind === "NetworkPolicy") yield hardened(object);
}

function read(scale: number, mode: Mode) {
  const collector = new Collector();
  const documents = new Documents(collector, { file: "generated", reach: "export" });
  const total = { parse: { wall: 0, cpu: 0 }, bytes: 0 };
  let texts: string[] = [];
  const flush = () => {
    const [, { wall, cpu }] = timed(() => {
      for (const text of texts) JSON.parse(text);
    });
    total.parse.wall += wall;
    total.parse.cpu += cpu;
    for (const text of texts) documents.document({ value: JSON.parse(text) });
    texts = [];
  };
  for (const object of objectsOf(scale, mode)) {
    // Through a buffer, so that the text is flat, as it is when read from a file.
    const text = Buffer.from(JSON.stringify(object, null, 4).replaceAll("\n", "\n        ")).toString();
    total.bytes += text.length;
    if (texts.push(text) === 2000) flush();
  }
  flush();
  return { snapshot: collector.finish({ inputs: [] }), ...total };
}

function measure(scale: number, mode: Mode) {
  const { snapshot, parse, bytes } = read(scale, mode);
  const facts = factsOf(snapshot);
  const settings = settingsSchema.parse({});
  const input = {
    snapshot,
    facts,
    settings,
    strategy: "offline" as const,
    network: targetNetwork(facts, snapshot, settings, "offline"),
  };
  const { changes } = mapCluster(input);
  globalThis.gc?.();
  const [flows, plan] = timed(() => flowDifference(input, changes));
  globalThis.gc?.();
  // A new input, so that nothing is reused from the first difference.
  const [, stock] = timed(() => stockDifference({ ...input }));
  const { Namespace, NetworkPolicy, Pod } = snapshot.objects;
  console.log(
    `${mode}: ${Namespace.length} namespaces, ${NetworkPolicy.length} policies, ${Pod.length} pods, ${(bytes / 1e6).toFixed(0)} MB: ` +
      `JSON.parse ${parse.wall.toFixed(2)} s, the plan's difference ${plan.wall.toFixed(2)} s ` +
      `(${Object.values(flows).flat().length} groups, ${(JSON.stringify(flows).length / 1e6).toFixed(1)} MB), the operator's ${stock.wall.toFixed(2)} s`,
  );
  return { parse, plan, stock };
}

const [scale = "1", only] = process.argv.slice(2);
for (const mode of (only ? [only] : ["networkpolicy", "multitenant"]) as Mode[]) {
  // The small cluster runs twice, so that compiling the code does not flatter the ratio.
  const [, tenth, whole] = [0.1, 0.1, 1].map((share) => measure(Number(scale) * share, mode));
  for (const kind of ["plan", "stock"] as const) {
    const name = `  ${kind === "plan" ? "the plan's" : "the operator's"} difference`;
    printRatio(`${name} / JSON.parse`, whole[kind], whole.parse, 2);
    printRatio(`${name} / a tenth of the cluster`, whole[kind], tenth[kind], 12);
  }
}
