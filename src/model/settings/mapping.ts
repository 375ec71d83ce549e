import { z } from "zod";

/** The top-level keys of migrate.yaml that shape the mapping. */
export const mappingSettings = z.strictObject({
  joinSubnet: z.cidrv4().optional().describe("OVN's internal join range. Default: 100.64.0.0/16."),
  transitSubnet: z.cidrv4().optional().describe("OVN's internal transit range. Default: 100.88.0.0/16."),
  masqueradeSubnet: z.cidrv4().optional().describe("OVN's masquerade range. Default: 169.254.169.0/29."),
  mtu: z.int().min(576).max(65436).optional().describe("The pods' MTU under OVN. Default: today's, less 50."),
});
