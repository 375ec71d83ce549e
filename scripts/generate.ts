import { join } from "node:path";
import { writeAtomically } from "../src/model/files.ts";
import { GENERATED } from "./generate/files.ts";
import { CHECKOUT } from "./setup/places.js";

for (const [path, make] of Object.entries(GENERATED)) {
  await writeAtomically(join(CHECKOUT, path), await make());
  console.log(`Wrote ${path}`);
}
