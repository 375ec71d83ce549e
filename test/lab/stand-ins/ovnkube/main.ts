// The verbs of the real image's /root/ovnkube.sh that the central layout uses.
import { serveOvs } from "../common/ovs.ts";
import { die, main } from "../common/process.ts";
import { runController, runDatabase, runNorthd } from "./daemons.ts";
import { runMaster } from "./master.ts";
import { runNode } from "./node.ts";

const version = process.env.OVN_DAEMONSET_VERSION ?? "1.0.0";
if (version !== "1.0.0") die(`VERSION MISMATCH expect 1.0.0, daemonset is version ${version}`);

await main({
  "ovs-server": serveOvs,
  "nb-ovsdb": () => runDatabase("nb"),
  "sb-ovsdb": () => runDatabase("sb"),
  "run-ovn-northd": runNorthd,
  "ovn-controller": runController,
  "ovn-master": runMaster,
  "ovn-node": runNode,
});
