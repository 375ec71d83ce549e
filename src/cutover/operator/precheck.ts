import type { Cluster } from "../../kube/cluster.ts";
import type { Login } from "../../kube/kubeconfig.ts";
import { EXIT, UserError } from "../../model/errors.ts";
import type { Io } from "../../model/io.ts";
import type { Plan } from "../../model/plan.ts";
import { duration } from "../../model/text.ts";
import type { RunContext } from "../step.ts";
import { assertRebootable, DAEMON_NAMESPACE } from "./reboot.ts";

const DAY_SECONDS = 86_400;

function refusal(summary: string): UserError {
  return new UserError("CREDENTIALS_WILL_FAIL", {
    summary,
    fix: "Pass --kubeconfig with a client certificate that outlasts the run, such as the installer's auth/kubeconfig, or with a service account's token.",
    exit: EXIT.refused,
  });
}

function refuseOAuth(method: Login["method"]): void {
  if (method !== "oauth-token") return;
  throw refusal("You are logged in through OAuth, which is down from the switch until the nodes are back.");
}

/** Just before an outage. The run may have been resumed days later, with another kubeconfig. */
export async function assertReadyForOutage(context: RunContext): Promise<void> {
  refuseOAuth((await context.cluster.credentials.login()).method);
  await assertRebootable(context);
}

/** Throws if the login cannot last the run and a rollback; gives a warning if it might not. */
export function judgeLogin(
  { method, expires }: Login,
  { strategy, steps }: Pick<Plan, "strategy" | "steps">,
): string | undefined {
  const run = steps.reduce((sum, { seconds }) => sum + seconds, 0);
  const seconds = run + Math.max(0, ...steps.map(({ rollbackSeconds }) => rollbackSeconds));
  if (expires && expires.getTime() < Date.now() + seconds * 1000) {
    throw refusal(
      `Your client certificate expires at ${expires.toISOString()}, and the run with a rollback may take ${duration(seconds)}.`,
    );
  }
  if (strategy === "live") {
    const outlived = method === "oauth-token" && run > DAY_SECONDS / 2;
    return outlived
      ? "An OAuth token lasts a day by default. When it expires, run `oc login` again: the run picks the new one up."
      : undefined;
  }
  refuseOAuth(method);
  return method === "plugin"
    ? "Your credentials come from a plugin. If it, or the check of its tokens, needs a pod of this cluster, the run is locked out during the outage."
    : undefined;
}

async function mayExec(cluster: Cluster): Promise<boolean> {
  const resourceAttributes = { namespace: DAEMON_NAMESPACE, verb: "get", resource: "pods", subresource: "exec" };
  const { status } = await cluster.json<{ status: { allowed: boolean } }>({
    method: "POST",
    path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    body: { apiVersion: "authorization.k8s.io/v1", kind: "SelfSubjectAccessReview", spec: { resourceAttributes } },
  });
  return status.allowed;
}

export async function precheck(cluster: Cluster, plan: Plan, io: Io): Promise<void> {
  const warning = judgeLogin(await cluster.credentials.login(), plan);
  if (warning) io.warn(warning);
  if (plan.strategy === "live" || plan.settings.operator.reboot.method !== "daemon" || (await mayExec(cluster))) return;
  throw new UserError("REBOOT_FORBIDDEN", {
    summary: `You may not exec into the pods of ${DAEMON_NAMESPACE}, so the nodes could not be rebooted. Nothing was changed.`,
    fix: "Use an account that may, or set operator.reboot.method to `command` or `manual` and plan again.",
    exit: EXIT.refused,
  });
}
