import { UserError } from "../../model/errors.ts";

/** By name and by IANA's number. Only the first three have ports, and are judged. */
const PROTOCOL_NUMBERS = { TCP: 6, UDP: 17, SCTP: 132, ICMP: 1, IGMP: 2, GRE: 47, ESP: 50, AH: 51, VRRP: 112 };
const PROTOCOLS = new Map(
  Object.entries(PROTOCOL_NUMBERS).flatMap(([name, number]) =>
    [name, name.toLowerCase(), String(number)].map((key) => [key, name]),
  ),
);

export function hasPorts(protocol: string): boolean {
  return protocol === "TCP" || protocol === "UDP" || protocol === "SCTP";
}

export function invalidFlows(place: string, problem: string, fix: string): UserError {
  return new UserError("FLOWS_INVALID", { summary: `${place}: ${problem}`, fix });
}

/** A whole number as spreadsheets write it: 8080, 8080.0, 8,080, 8.080, 8 080. */
export function wholeNumber(cell: string): number | undefined {
  if (/^\d+$/.test(cell)) return Number(cell);
  const text = cell.normalize("NFKC");
  if (/^\d{1,3}([,.' \u2019])\d{3}(\1\d{3})*([.,]0{1,2})?$/.test(text))
    return Number(text.replace(/[.,]0{1,2}$|\D/g, ""));
  return /^\d+([.,]0+)?$/.test(text) ? Number.parseInt(text, 10) : undefined;
}

/** "22,443" is two ports far more often than it is one, so it is refused. */
export function portIn(cell: string): number | undefined {
  return /^(2[0-35]|53)[, ][1-9]\d\d$/.test(cell) ? undefined : wholeNumber(cell);
}

export function protocolIn(cell: string): string | undefined {
  const known = PROTOCOLS.get(cell) ?? PROTOCOLS.get(cell.normalize("NFKC").toUpperCase());
  if (known) return known;
  const number = wholeNumber(cell);
  return number === undefined || number > 255 ? undefined : (PROTOCOLS.get(String(number)) ?? String(number));
}

const DAY = 86_400_000;
/** Spreadsheets count days from the end of 1899. */
const SERIAL_OF_1970 = 25_569;
const ZONED_ISO = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/;
const NUMERIC_DATE = /^(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})(?:[T, ]+(.*))?$/i;
const ZONE = /(z|utc|gmt|\d:\d\d(\.\d+)? ?[+-]\d\d(:?\d\d)?)$/i;

export type DateOrder = "day-first" | "month-first" | undefined;

/** Whether 01/02/2026 is in January or February, if some date in the text shows it. */
export function dateOrderIn(text: string): DateOrder {
  if (/\b(1[3-9]|[23]\d)[-/]\d\d?[-/]\d{4}\b/.test(text)) return "day-first";
  return /\b\d\d?[-/](1[3-9]|[23]\d)[-/]\d{4}\b/.test(text) ? "month-first" : undefined;
}

/** Year, month and day, unless the order is in doubt. */
function yearFirst([first = "", separator, second = "", third = ""]: string[], order: DateOrder): string | undefined {
  if (first.length === 4) return `${first}/${second}/${third}`;
  if (third.length !== 4) return undefined;
  const [a, b] = [Number(first), Number(second)];
  const own = separator === "." || a > 12 || a === b ? "day-first" : b > 12 ? "month-first" : order;
  return own && (own === "day-first" ? `${third}/${b}/${a}` : `${third}/${a}/${b}`);
}

/** Milliseconds since 1970, or NaN. A time without a zone is taken as UTC. */
export function timeIn(cell: string, order: DateOrder): number {
  if (ZONED_ISO.test(cell)) return Date.parse(cell);
  const text = cell.normalize("NFKC");
  if (/^\d{5}([.,]\d+)?$/.test(text)) return Math.round((Number(text.replace(",", ".")) - SERIAL_OF_1970) * DAY);
  if (/^\d{10}([.,]\d+)?$/.test(text)) return Number(text.replace(",", ".")) * 1000;
  if (/^\d{13}$/.test(text)) return Number(text);
  const [, ...parts] = NUMERIC_DATE.exec(text) ?? [];
  const date = parts.length > 0 ? yearFirst(parts, order) : /[a-z]{3}.*\d{4}/i.test(text) && text;
  if (!date) return Number.NaN;
  const whole = `${date} ${parts[4] ?? ""}`.trim();
  return Date.parse(ZONE.test(whole) ? whole.replace(/(:\d\d[+-]\d\d)$/, "$100") : `${whole} UTC`);
}
