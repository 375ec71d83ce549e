#!/usr/bin/env node
import { pathToFileURL } from "node:url";
import { compiled } from "./compile.js";

const program = await compiled().catch((error) => {
  console.error(`Error: migrate could not compile itself: ${error.message}`);
  console.error("It needs some free space in ~/.cache or the temporary directory. The single-file release needs none.");
  process.exit(1);
});
await import(pathToFileURL(program));
