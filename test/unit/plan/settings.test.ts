import { expect, test } from "vitest";
import { amended, parseSettings } from "../../../src/plan/settings-file.ts";

test.each([
  ["mtu: 1400\njoinSubent: 100.96.0.0/16\n", "site.yaml:2: joinSubent is not a setting.", "Did you mean joinSubnet?"],
  ["# pace\noperator:\n  reboot:\n    methd: manual\n", "site.yaml:4: operator.reboot.methd", "Did you mean method?"],
  ["canaryPool: infra\n", "site.yaml:1:", "Did you mean operator.canaryPool?"],
  ["operator:\n  mtu: 1400\n", "site.yaml:2:", "Did you mean mtu, at the top level?"],
  ["strategy: ofline\n", "site.yaml:1: strategy is not valid.", "Did you mean offline?"],
  [
    "machineNetworks:\n  - 192.0.2.0/24\n  - 192.0.2\n",
    "site.yaml:3: machineNetworks.1 is not valid.",
    "docs/settings.md",
  ],
  ["answers:\n  DORMANT_POLICY:\n    answer: keep\n", "site.yaml:2: answers.DORMANT_POLICY.reason", "reason: TEXT"],
  ["accept:\n  POOL_PAUSED:\n", "site.yaml:2: accept.POOL_PAUSED", "CODE: REASON"],
  ["accept: [POOL_PAUSED]\n", "site.yaml:1: accept", "CODE: REASON"],
  ["mtu: 1400\nmtu: 1300\n", "site.yaml:2: this is not valid YAML", "Correct"],
  ["- mtu\n", "site.yaml: settings are one YAML document", "docs/settings.md"],
  ["constructor:\n", "site.yaml:1: constructor is not a setting.", "docs/settings.md"],
])("%j is refused with its line and a remedy", (text, message, fix) => {
  expect(() => parseSettings(text, "site.yaml")).toThrow(
    expect.objectContaining({ exit: 2, message: expect.stringContaining(message), fix: expect.stringContaining(fix) }),
  );
});

test.each(["", "# nothing yet\n", "---\n", "answers:\n# DORMANT_POLICY: later\n"])("%j means the defaults", (text) => {
  expect(parseSettings(text, "site.yaml").settings).toEqual(parseSettings("{}", "site.yaml").settings);
});

test("amending keeps the user's comments", () => {
  const text = "# Ours.\naccept:\n  POOL_PAUSED: old\n\n  DRAIN_BLOCKED: old\n\n# The VPN needs it.\nmtu: 1300 # bytes";

  expect(
    amended(parseSettings(text, "site.yaml"), { strategy: "live", accept: { POOL_PAUSED: "costs $& more" } }).text,
  ).toBe("# Ours.\naccept:\n  POOL_PAUSED: costs $& more\n\n# The VPN needs it.\nmtu: 1300 # bytes\nstrategy: live\n");
});

test.each(['{ "mtu": 1300 }', "mtu: 1300\r\naccept: {}\r\n", "  mtu: 1300\n", "mtu: 1300\n...\n"])(
  "amending %j keeps its meaning",
  (text) => {
    const { settings } = amended(parseSettings(text, "site.yaml"), { accept: { POOL_PAUSED: "a: b\n# c" } });

    expect(settings).toMatchObject({ mtu: 1300, accept: { POOL_PAUSED: "a: b\n# c" } });
  },
);
