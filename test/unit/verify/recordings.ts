import { KIND_NAMES, kindOf } from "../../../src/model/kinds.ts";
import { noObjects } from "../../../src/model/snapshot.ts";
import { Ledger } from "../../../src/verify/ledger.ts";
import { compareTopology } from "../../../src/verify/topology/compare.ts";
import { readNorthbound } from "../../../src/verify/topology/northbound.ts";

export function snapshotOf(given: object[]) {
  const objects = noObjects();
  for (const object of given) objects[kindOf(object)]?.push(object);
  return { objects, listed: KIND_NAMES, findings: [], embeddings: [], legacy: false, origin: { inputs: [] } };
}

export async function faultsOf(intent, transport, live = false) {
  const ledger = new Ledger("topology");
  compareTopology(intent, await readNorthbound(transport), ledger, live);
  return ledger.checks.filter(({ ok }) => !ok);
}
