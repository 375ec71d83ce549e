// What is set aside for the run, and put back after it.
import { type Edit, patching } from "../../model/changes.ts";
import { clusterWide, KINDS, namespaced } from "../../model/kinds.ts";
import { refOf } from "../../model/objects/meta.ts";
import type { WebhookConfiguration } from "../../model/objects/platform.ts";
import { holdsUpPods } from "../../preflight/checks/webhooks.ts";
import { update } from "../objects.ts";
import type { RunContext } from "../step.ts";

export const HEALTH_CHECKS = namespaced("machine.openshift.io/v1beta1", "MachineHealthCheck", "machinehealthchecks");
export const AUTOSCALERS = clusterWide("autoscaling.openshift.io/v1", "ClusterAutoscaler", "clusterautoscalers");
export const WEBHOOK_KINDS = [KINDS.ValidatingWebhookConfiguration, KINDS.MutatingWebhookConfiguration];

/** A health check would replace a rebooting node, and an autoscaler would answer pending pods with new ones. */
export async function holdMachines({ cluster, writes, plan, memory }: RunContext): Promise<void> {
  const size = await memory.once("cluster-size", async () => (await cluster.list(KINDS.Node)).length);
  const paces = new Map(Object.entries(plan.settings.operator.maxUnavailable));
  const paused = { metadata: { annotations: { "cluster.x-k8s.io/paused": "" } } };
  const frozen = { spec: { scaleDown: { enabled: false }, resourceLimits: { maxNodesTotal: size } } };
  await writes.apply([
    ...(await cluster.list(HEALTH_CHECKS)).map((check) => patching(check, paused)),
    ...(await cluster.list(AUTOSCALERS)).map((autoscaler) => patching(autoscaler, frozen)),
    ...(await cluster.list(KINDS.MachineConfigPool))
      .filter(({ metadata }) => paces.has(metadata.name))
      .map((pool) => patching(pool, { spec: { maxUnavailable: paces.get(pool.metadata.name) } })),
  ]);
}

/** All pools, or those that are named. */
export async function pausePools({ cluster, writes }: RunContext, names?: readonly string[]): Promise<void> {
  const pools = (await cluster.list(KINDS.MachineConfigPool)).filter(
    ({ metadata }) => names?.includes(metadata.name) ?? true,
  );
  await writes.apply(pools.map((pool): Edit => patching(pool, { spec: { paused: true } })));
}

type Webhook = NonNullable<WebhookConfiguration["webhooks"]>[number];
type Strictness = Pick<Webhook, "failurePolicy" | "timeoutSeconds">;

const RELAXED = { failurePolicy: "Ignore", timeoutSeconds: 3 };
const MEMORY_KEY = "webhooks";

const keyOfHook = (configuration: WebhookConfiguration, { name }: Webhook): string => `${refOf(configuration)}/${name}`;

/** Edits single fields by the webhook's name, since its CA bundle may be rotated meanwhile. */
async function editWebhooks(
  { cluster }: RunContext,
  edit: (key: string, hook: Webhook) => Strictness | undefined,
): Promise<void> {
  for (const kind of WEBHOOK_KINDS) {
    for (const found of await cluster.list(kind)) {
      await update(cluster, found, (live: WebhookConfiguration): WebhookConfiguration => {
        const webhooks = live.webhooks?.map((hook) => ({ ...hook, ...edit(keyOfHook(live, hook), hook) }));
        return { ...live, webhooks };
      });
    }
  }
}

export async function relaxWebhooks(context: RunContext): Promise<void> {
  const { cluster, memory, plan, io } = context;
  if (!plan.settings.operator.relaxWebhooks) return;
  const originals = new Map(await memory.get<[string, Strictness][]>(MEMORY_KEY));
  for (const configuration of (await Promise.all(WEBHOOK_KINDS.map((kind) => cluster.list(kind)))).flat()) {
    for (const hook of configuration.webhooks?.filter(holdsUpPods) ?? []) {
      const { failurePolicy, timeoutSeconds } = hook;
      originals.set(keyOfHook(configuration, hook), { failurePolicy, timeoutSeconds });
    }
  }
  if (originals.size === 0) return;
  await memory.set(MEMORY_KEY, [...originals]);
  await editWebhooks(context, (key) => (originals.has(key) ? RELAXED : undefined));
  io.info(`Relaxed until the outage is over: ${[...originals.keys()].join(", ")}.`);
}

export async function restoreWebhooks(context: RunContext): Promise<void> {
  const originals = new Map(await context.memory.get<[string, Strictness][]>(MEMORY_KEY));
  if (originals.size === 0) return;
  await editWebhooks(context, (key, { failurePolicy, timeoutSeconds }) =>
    failurePolicy === RELAXED.failurePolicy && timeoutSeconds === RELAXED.timeoutSeconds
      ? originals.get(key)
      : undefined,
  );
  await context.memory.set(MEMORY_KEY, []);
}
