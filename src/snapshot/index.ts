export { takeSnapshot } from "./live.ts";
export { readSnapshot, snapshotOf } from "./read.ts";
export { writeSnapshot } from "./write.ts";
