import { compareText, groupBy, sortedUnique } from "./collections.ts";

export const SEVERITIES = ["blocker", "warning", "info"] as const;
export type Severity = (typeof SEVERITIES)[number];

/** Something that only the user knows. The answer goes under `answers` in migrate.yaml. */
export interface Question {
  /** The finding's code, or `CODE/subject` where it is asked subject by subject. */
  readonly key: string;
  readonly prompt: string;
  readonly answers: readonly { readonly value: string; readonly consequence: string }[];
  /** The answer whose variant the plan holds until one is given. */
  readonly held: string;
  readonly answered?: string;
}

export interface Finding {
  readonly code: string;
  readonly severity: Severity;
  /** As `refOf` gives them. */
  readonly objects: readonly string[];
  /** States the cause without naming the objects, so that one cause on many objects stays one finding. */
  readonly message: string;
  readonly fix: string;
  /** Particulars, a line for each object that has any. */
  readonly details?: readonly string[];
  readonly question?: Question;
  /** The user's reason for accepting this blocker. It then stands as a warning. */
  readonly accepted?: string;
}

/** A code's entry in the manual's catalogue. */
export interface CodeEntry {
  /** The usual severity; an answer or the strategy may lower it. */
  readonly severity: Severity;
  readonly title: string;
  /** A blocker that cannot be accepted. */
  readonly final?: boolean;
}

export type Catalogue = Readonly<Record<string, CodeEntry>>;
export type FindingText = Omit<Finding, "code" | "severity"> & { readonly severity?: Severity };

/** Gives a constructor that takes only the catalogue's codes. */
export function findingsOf<C extends Catalogue>(catalogue: C): (code: keyof C & string, text: FindingText) => Finding {
  return (code, text) => ({ code, ...text, severity: text.severity ?? (catalogue[code] as CodeEntry).severity });
}

/** Joins findings of one cause, and sorts them with the gravest first. */
export function mergeFindings(findings: Iterable<Finding>): Finding[] {
  const causes = groupBy(findings, (finding) =>
    [SEVERITIES.indexOf(finding.severity), finding.code, finding.question?.key, finding.message, finding.fix].join(
      "\0",
    ),
  );
  return [...causes]
    .sort(([a], [b]) => compareText(a, b))
    .map(([, like]) => {
      const details = sortedUnique(like.flatMap((finding) => finding.details ?? []));
      const objects = sortedUnique(like.flatMap((finding) => finding.objects));
      return { ...(like[0] as Finding), objects, ...(details.length > 0 && { details }) };
    });
}

export function blockersOf(findings: readonly Finding[]): Finding[] {
  return findings.filter((finding) => finding.severity === "blocker");
}
