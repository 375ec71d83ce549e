import { expect, test } from "vitest";
import {
  an,
  codesOf,
  found,
  having,
  MULTITENANT,
  noneOf,
  OPERATOR_KINDS,
  plain,
  planOf,
  planWith,
  release,
  sample,
  without,
} from "../preflight/clusters.ts";

const bare = without(plain, ...OPERATOR_KINDS);
const unmanaged = [...bare, ...OPERATOR_KINDS.map(noneOf)];
const kubelet = (kubeletVersion) => an("Node", "worker-0", { status: { nodeInfo: { kubeletVersion } } });
const macvlan = (value) =>
  an("Pod", "shop/web-0", { metadata: { annotations: { "pod.network.openshift.io/assign-macvlan": value } } });
const gateOff = an("FeatureGate", "cluster", {
  status: { featureGates: [{ version: "4.16.45", disabled: [{ name: "NetworkLiveMigration" }] }] },
});
const multicast = an("NetNamespace", "shop", {
  metadata: { annotations: { "netnamespace.network.openshift.io/multicast-enabled": "true" } },
});

test.each([
  ["a current build with no special feature", plain, "live", /stays up/],
  ["4.14", having(plain, release("4.14.30")), "offline", /4\.15\.31/],
  ["an early 4.16", having(plain, release("4.16.10")), "offline", /stalls/],
  ["the gate off", having(plain, gateOff), "offline", /NetworkLiveMigration/],
  ["multitenant mode", having(plain, MULTITENANT), "offline", /multitenant/],
  ["an egress router", sample, "offline", /macvlan/],
  [
    "an egress IP",
    having(plain, an("NetNamespace", "shop", { egressIPs: ["192.0.2.130"] })),
    "offline",
    /Egress IPs are off/,
  ],
  ["multicast", having(plain, multicast), "offline", /Multicast is off/],
  ["an export without the operator's objects", bare, "offline", /does not show/],
  ["no operator", unmanaged, "direct", /No Cluster Network Operator/],
  [
    "an sdn DaemonSet that no operator owns",
    having(bare, an("DaemonSet", "openshift-sdn/sdn", { spec: {} })),
    "direct",
    /No Cluster Network Operator/,
  ],
  ["no operator and an old Kubernetes", having(unmanaged, kubelet("v1.20.15")), "export", /1\.21/],
  [
    "OpenShift 3",
    bare.map((object) => (object.kind === "HostSubnet" ? { ...object, apiVersion: "v1" } : object)),
    "export",
    /OpenShift 3/,
  ],
])("with %s it chooses and says why", (_what, objects, strategy, reason) => {
  expect(planOf(objects)).toMatchObject({ strategy, choice: { reason: expect.stringMatching(reason) } });
});

test("it says what the others would cost", () => {
  const { estimate, choice } = planWith({});
  const others = Object.fromEntries(choice.alternatives.map((other) => [other.strategy, other]));

  expect(estimate).toMatchObject({ outageSeconds: 0, rebootsPerNode: 2 });
  expect(others.offline).toMatchObject({ obstacles: [], estimate: { rebootsPerNode: 2 } });
  expect(others.offline.estimate.outageSeconds).toBeGreaterThan(0);
  expect(others.direct).toMatchObject({
    obstacles: [expect.stringMatching(/Operator owns/)],
    estimate: { rebootsPerNode: 0 },
  });
});

test.each([
  ["live", "multitenant mode", having(plain, MULTITENANT), "LIVE_MULTITENANT"],
  ["live", "a macvlan annotation that is off", having(plain, macvlan("false")), "LIVE_EGRESS_ROUTER"],
  ["live", "4.15.30", having(plain, release("4.15.30")), "RELEASE_UNSUPPORTED"],
  ["live", "the gate off", having(plain, gateOff), "LIVE_GATE_OFF"],
  ["offline", "4.11", having(plain, release("4.11.59")), "RELEASE_UNSUPPORTED"],
  ["offline", "no operator", unmanaged, "OPERATOR_ABSENT"],
  [
    "offline",
    "a hosted control plane",
    having(plain, an("Infrastructure", "cluster", { status: { controlPlaneTopology: "External" } })),
    "PLATFORM_UNSUPPORTED",
  ],
  [
    "offline",
    "Nutanix on 4.13",
    having(
      plain,
      release("4.13.9"),
      an("Infrastructure", "cluster", { status: { platformStatus: { type: "Nutanix" } } }),
    ),
    "PLATFORM_UNSUPPORTED",
  ],
  ["direct", "an old Kubernetes", having(unmanaged, kubelet("v1.11.0+d4cacc0")), "IN_PLACE_IMPOSSIBLE"],
  ["direct", "an operator", plain, "DIRECT_ON_MANAGED_CLUSTER"],
])("%s is blocked by %s", (strategy, _what, objects, code) => {
  expect(codesOf(planOf(objects, { strategy }), "blocker")).toContain(code);
});

test("direct on an operator-managed cluster can be accepted, and a refusal of the operator's cannot", () => {
  const accepted = planWith({ strategy: "direct", accept: { DIRECT_ON_MANAGED_CLUSTER: "A test cluster." } });
  const refused = planWith({ strategy: "live", accept: { LIVE_MULTITENANT: "Please." } }, MULTITENANT);

  expect(found(accepted, "DIRECT_ON_MANAGED_CLUSTER")).toMatchObject({
    severity: "warning",
    accepted: "A test cluster.",
  });
  expect(found(refused, "LIVE_MULTITENANT").severity).toBe("blocker");
});

test.each([
  [150, undefined],
  [151, "warning"],
])("%i nodes", (total, severity) => {
  const more = Array.from({ length: total - 6 }, (_, index) => an("Node", `extra-${index}`));

  expect(found(planOf([...plain, ...more]), "LARGE_CLUSTER")?.severity).toBe(severity);
});
