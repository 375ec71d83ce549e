#!/usr/bin/env node
// Runs the source as it is, so that an install from git needs no build step.
import { register } from "tsx/esm/api";

register({ tsconfig: false });
await import("../src/cli/main.ts");
