import { serveOvs } from "../common/ovs.ts";
import { main } from "../common/process.ts";
import { runController } from "./controller.ts";
import { runNode } from "./node.ts";

await main({ controller: runController, node: runNode, ovs: serveOvs });
