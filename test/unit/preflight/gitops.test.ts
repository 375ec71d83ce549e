import { expect, test } from "vitest";
import { manifestFiles } from "../../../src/plan/manifests.ts";
import { assertGitReleasedSdn } from "../../../src/preflight/gitops.ts";
import { an, firewall, found, having, MULTITENANT, planOf, planWith, sample } from "./clusters.ts";

const FLUX = { "kustomize.toolkit.fluxcd.io/name": "tenants", "kustomize.toolkit.fluxcd.io/namespace": "flux-system" };
const fence = (metadata) =>
  having([firewall("shop", "Deny 203.0.113.0/24")], an("EgressNetworkPolicy", "shop/fence", { metadata }))[0];
const tracking = (id) => ({ annotations: { "argocd.argoproj.io/tracking-id": id } });

test.each([
  ["Argo CD's annotation", tracking("shop:network.openshift.io/EgressNetworkPolicy:shop/fence"), ["Argo CD shop"]],
  ["an annotation copied from another object", tracking("shop:apps/Deployment:shop/web"), []],
  ["Argo CD's own label", { labels: { "argocd.argoproj.io/instance": "team_shop" } }, ["Argo CD shop"]],
  ["Argo CD's default label", { labels: { "app.kubernetes.io/instance": "shop" } }, ["Argo CD shop"]],
  [
    "the same label from plain Helm",
    { labels: { "app.kubernetes.io/instance": "shop", "app.kubernetes.io/managed-by": "Helm" } },
    [],
  ],
  ["Flux's labels", { labels: FLUX }, ["Flux flux-system/tenants"]],
  ["nothing", {}, []],
])("an SDN object marked with %s", (_mark, metadata, owners) => {
  const plan = planWith({}, fence(metadata));
  const finalize = expect(() => assertGitReleasedSdn([fence(metadata)]));

  expect(plan.gitops.map(({ tool, application }) => `${tool} ${application}`)).toEqual(owners);
  expect(found(plan, "GITOPS_MANAGED")?.severity).toBe(owners.length > 0 ? "warning" : undefined);
  if (owners.length === 0) finalize.not.toThrow();
  else
    finalize.toThrow(
      expect.objectContaining({ exit: 3, detail: expect.stringContaining("EgressNetworkPolicy/shop/fence") }),
    );
});

test("an Application's own list of resources shows ownership, and alone refuses nothing", () => {
  const resources = [{ group: "network.openshift.io", kind: "EgressNetworkPolicy", namespace: "shop", name: "fence" }];
  const application = an("Application", "argocd/shop", { status: { resources } });

  expect(() => assertGitReleasedSdn([application, fence({})])).toThrow(/Git still owns/);
  expect(() => assertGitReleasedSdn([application])).not.toThrow();
});

test("an application is told what to add, edit and delete at each moment, with the manifests", () => {
  const plan = planOf(
    having(
      sample,
      MULTITENANT,
      an("Namespace", "edge", { metadata: { labels: FLUX } }),
      an("Deployment", "edge/ipfailover", { metadata: { labels: FLUX } }),
    ),
  );
  const [argo, flux] = plan.gitops.map(({ edits }) =>
    edits.map(({ when, action, object }) => `${when} ${action} ${object}`),
  );
  const files = manifestFiles(plan);

  expect(argo).toEqual(
    expect.arrayContaining([
      "now delete NetworkPolicy/payments/from-shop",
      expect.stringMatching(/^now add NetworkPolicy\/payments\//),
      "once-crds-exist add EgressFirewall/payments/default",
      "before-finalize delete EgressNetworkPolicy/payments/card-network-only",
    ]),
  );
  expect(flux).toContain("once-crds-exist edit Deployment/edge/ipfailover");
  expect(plan.gitops[0]).toMatchObject({
    path: "tenants/payments",
    pause: "argocd app set payments --sync-policy none",
  });
  for (const { action, manifest, object } of plan.gitops.flatMap(({ edits }) => edits)) {
    if (action !== "delete") expect(files.get(manifest)).toContain(`name: ${object.split("/").at(-1)}\n`);
  }
});

test("an application's name stays one word of a command and one folder of a path", () => {
  const [advice] = planWith({}, fence(tracking("../a b;c:network.openshift.io/EgressNetworkPolicy:shop/fence"))).gitops;

  expect(advice.pause).toBe("argocd app set '../a b;c' --sync-policy none");
  expect(advice.edits[0].manifest).toBe("gitops/argo_cd_a_b_c/2-once-crds-exist.yaml");
});
