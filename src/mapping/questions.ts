import type { Finding, FindingText } from "../model/findings.ts";
import { answerTo, type Settings } from "../model/settings.ts";
import { type Code, finding, MAPPING_CODES } from "./codes.ts";

export interface Choice<A extends string> {
  readonly code: Code;
  readonly prompt: string;
  /** Each answer with its consequence. */
  readonly answers: Readonly<Record<A, string>>;
  readonly held: NoInfer<A>;
}

export interface Decision<A extends string> {
  /** The user's answer, or else the held one. */
  readonly answer: A;
  /** The finding that asks. Once it is answered, a blocker stands as a warning. */
  readonly finding: (text: FindingText) => Finding;
}

/**
 * `subjects` are the keys under which an answer may be given, the narrowest first; the bare code answers them all.
 * Unanswered cases share one question, unless `askedAs` names the subject to ask about.
 */
export function ask<A extends string>(
  settings: Settings,
  { code, prompt, answers, held }: Choice<A>,
  subjects: readonly string[] = [],
  askedAs?: string,
): Decision<A> {
  const subject = subjects.find((candidate) => Object.hasOwn(settings.answers, `${code}/${candidate}`));
  const given = answerTo(settings, code, subject);
  const answered = given !== undefined && Object.hasOwn(answers, given) ? (given as A) : undefined;
  const about = given === undefined ? askedAs : subject;
  return {
    answer: answered ?? held,
    finding: (text) => {
      const severity = text.severity ?? MAPPING_CODES[code].severity;
      return finding(code, {
        ...text,
        ...(answered && { severity: severity === "blocker" ? "warning" : severity, fix: answers[answered] }),
        question: {
          key: about === undefined ? code : `${code}/${about}`,
          prompt,
          answers: Object.entries<string>(answers).map(([value, consequence]) => ({ value, consequence })),
          held,
          ...(answered && { answered }),
        },
      });
    },
  };
}
