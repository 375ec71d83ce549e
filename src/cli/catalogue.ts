import type { Catalogue } from "../model/findings.ts";
import { PLANNING_CODES } from "../plan/make.ts";

/** Every code that a plan can hold. */
export const ALL_CODES: Catalogue = { ...PLANNING_CODES };
