import { isRecord } from "./json.ts";

/** Words, paths and addresses that every YAML version reads as text. */
const PLAIN = /^(?:[A-Za-z][\w./-]*|\d+\.\d+\.\d+\.\d+(?:\/\d+)?)$/;
const KEYWORD = /^(?:y|n|yes|no|on|off|true|false|null|e[-\d]+)$/i;
/** JSON lets these stand in a string, and YAML does not or takes them for line breaks. */
const UNPRINTABLE = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

function scalar(value: unknown): string {
  if (typeof value !== "string") return JSON.stringify(value) ?? "null";
  if (PLAIN.test(value) && !KEYWORD.test(value)) return value;
  return JSON.stringify(value).replace(
    UNPRINTABLE,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** The value's lines, of which the first has no indent. Empty for one that fits after its key. */
function block(value: unknown, indent: string): string {
  let text = "";
  if (Array.isArray(value)) {
    for (const item of value) text += `${text && indent}- ${block(item, `${indent}  `) || inline(item)}`;
  } else if (isRecord(value)) {
    for (const key of Object.keys(value)) {
      if (value[key] === undefined) continue;
      const nested = block(value[key], `${indent}  `);
      text += `${text && indent}${scalar(key)}:${nested ? `\n${indent}  ${nested}` : ` ${inline(value[key])}`}`;
    }
  }
  return text;
}

function inline(value: unknown): string {
  return `${scalar(value)}\n`;
}

/** A JSON value as block YAML. js-yaml's `dump` takes seconds over the changes of a large cluster. */
export function yamlText(value: unknown): string {
  return block(value, "") || inline(value);
}
