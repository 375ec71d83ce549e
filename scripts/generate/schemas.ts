import { z } from "zod";
import { settingsSchema } from "../../src/model/settings.ts";
import { planSchema } from "./plan-schema.ts";

function schemaText(title: string, { $schema, ...schema }: object & { $schema?: string }): string {
  return `${JSON.stringify({ $schema, title, ...schema }, null, 2)}\n`;
}

export function settingsJsonSchema(): string {
  return schemaText("migrate.yaml", z.toJSONSchema(settingsSchema, { io: "input" }));
}

export function planJsonSchema(): string {
  const schema = z.toJSONSchema(planSchema, {
    // Later releases may add fields without a new formatVersion.
    override: ({ jsonSchema }) => {
      if (jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
    },
  });
  return schemaText("plan.json", schema);
}
