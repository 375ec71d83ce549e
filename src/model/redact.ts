// Takes credentials out of free text, such as a log. Every pattern is bounded or anchored, so time grows with the text.
import { groupBy } from "./collections.ts";

export const REDACTED = "[redacted]";

/** A name whose value is a credential: DB_PASSWORD, accessToken, client-key-data. */
const NAME = `(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|auth|cookie|(?:api|access|secret|private|client|[_-])[_-]?key(?:[_-]?(?:data|id))?)`;
const VALUE = String.raw`(?:\\?"(?:[^"\\\n]|\\[^"\n]|\\"(?![,}\s]|$)){0,4000}\\?"|'[^'\n]{0,4000}'|\S+)`;
export const CREDENTIAL_NAME = new RegExp(`${NAME}$`, "i");

/** The first group of each, if it has one, stays. */
const PATTERNS: readonly RegExp[] = [
  /()-----BEGIN [A-Z ]{0,40}PRIVATE KEY[A-Z ]{0,10}-----[\s\S]*?(?:-----END [A-Z ]{0,60}-----|$)/g,
  // A tail can begin in the middle of a key.
  /()^(?:[A-Za-z0-9+/=]{1,80}\r?\n){1,200}-----END [A-Z ]{0,40}PRIVATE KEY/gm,
  /((?:authorization|cookie)\\?["']?\s{0,4}[:=]\s{0,4})[^\n]+/gi,
  /(\b(?:bearer|basic) )(?=[\w.~+/=-]{0,200}[\d=_.~-])[\w.~+/=-]{8,}/gi,
  /(:\/\/[^\s:/@]{0,200}:)[^\s/]{1,1000}(?=@)/g,
  /(hooks\.slack\.com\/services\/)\S+/g,
  new RegExp(String.raw`(${NAME}\\?["']?[ \t]{0,4}[:=][ \t]{0,4})${VALUE}`, "gi"),
  new RegExp(String.raw`(--[a-z-]{0,30}${NAME}[ \t])${VALUE}`, "gi"),
  /()\b(?:sha256~[\w-]{8,}|eyJ[\w-]{8,4000}\.[\w.-]{8,}|(?:gh[pousr]_|glpat-|xox[a-z]-)[\w-]{10,}|A[KS]IA[A-Z0-9]{16})/g,
];
const ENCODED = /[A-Za-z0-9+/_-]{8,}={0,2}/g;
const SHORTEST_KNOWN = 6;

/** Names and paths have words, and digests have one case. What is long and has neither is a key. */
function looksRandom(run: string): boolean {
  const turns = run.match(/[a-z][A-Z0-9]|[A-Z][0-9]|[0-9][A-Za-z]/g)?.length ?? 0;
  return (
    run.length >= 32 &&
    /[a-z]/.test(run) &&
    /[A-Z].*[A-Z].*[A-Z].*[A-Z]/.test(run.slice(0, 64)) &&
    turns > run.length / 5
  );
}

export type Redact = (text: string) => string;

type Span = readonly [start: number, end: number];

function spansByForm(text: string): Span[] {
  return PATTERNS.flatMap((pattern) =>
    Array.from(
      text.matchAll(pattern),
      ({ 0: match, 1: lead = "", index }): Span => [index + lead.length, index + match.length],
    ),
  );
}

function withoutSpans(text: string, spans: readonly Span[]): string {
  let [kept, end] = ["", 0];
  for (const [start, until] of spans.toSorted(([a], [b]) => a - b)) {
    if (start >= end) kept += text.slice(end, start) + REDACTED;
    end = Math.max(end, until);
  }
  return kept + text.slice(end);
}

/** One pass over the text, however many the values are. */
function remover(values: readonly string[]): Redact {
  const longestFirst = [...new Set(values)].sort((a, b) => b.length - a.length);
  const byStart = groupBy(longestFirst, (value) => value.slice(0, SHORTEST_KNOWN));
  return (text) => {
    const spans: Span[] = [];
    for (let at = 0; byStart.size > 0 && at < text.length; at++) {
      const found = byStart.get(text.slice(at, at + SHORTEST_KNOWN))?.find((value) => text.startsWith(value, at));
      if (found) spans.push([at, at + found.length]);
    }
    // A value may be what shows the form of another credential, as one key's BEGIN line does for all. Those go with it.
    return spans.length > 0 ? withoutSpans(text, spans.concat(spansByForm(text))) : text;
  };
}

/** The value, each of its lines, and the credentials within it, as in a URL or a file of settings. */
function partsOf(value: string): string[] {
  const within = spansByForm(value).map((span) => value.slice(...span).replace(/^["']|["'],?$/g, ""));
  return [value, ...value.split("\n"), ...within].map((part) => part.trim());
}

/** Gives a function that takes out these values, plain or in base64, and whatever else looks like a credential. */
export function redactor(known: Iterable<string> = []): Redact {
  const remove = remover(
    [...new Set(known)]
      .flatMap(partsOf)
      .filter((value) => value.length >= SHORTEST_KNOWN)
      .flatMap((value) => {
        const bytes = Buffer.from(value);
        return [
          value,
          JSON.stringify(value).slice(1, -1),
          encodeURIComponent(bytes.toString()),
          bytes.toString("base64"),
        ];
      }),
  );
  const plain = (text: string): string =>
    PATTERNS.reduce((left, pattern) => left.replace(pattern, `$1${REDACTED}`), remove(text));
  const hides = (run: string): boolean =>
    // The encoded part may begin anywhere in the run, as after a slash.
    [0, 1, 2, 3].some((skip) => {
      const decoded = Buffer.from(run.slice(skip), "base64").toString();
      return /[ -~]{6}/.test(decoded) && plain(decoded) !== decoded;
    });
  return (text) => plain(text).replace(ENCODED, (run) => (looksRandom(run) || hides(run) ? REDACTED : run));
}

export const redact = redactor();

/** The values of the variables that are named as credentials. PWD, and the like of SSH_KEY, hold a path. */
export function credentialsIn(environment: Readonly<Record<string, string | undefined>>): string[] {
  return Object.entries(environment).flatMap(([name, value]) =>
    value && CREDENTIAL_NAME.test(name) && !/^(\/[\w. -]+)+$/.test(value) ? [value] : [],
  );
}
