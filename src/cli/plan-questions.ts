import { groupBy } from "../model/collections.ts";
import type { Finding, Question } from "../model/findings.ts";
import type { Choice, Io } from "../model/io.ts";
import type { Settings } from "../model/settings.ts";
import { count, listSome } from "../model/text.ts";

export type Asked = Finding & { readonly question: Question };
export type Answers = Settings["answers"];

const LATER = ":later";
const ONE_BY_ONE = ":each";

/** The blockers that an answer would lift. */
export function openQuestions(findings: readonly Finding[]): Asked[] {
  return findings.filter(
    (found): found is Asked =>
      found.severity === "blocker" && found.question !== undefined && found.question.answered === undefined,
  );
}

/** One group for each prompt: questions of one code that offer the same answers. */
export function likeQuestions(open: readonly Asked[]): Asked[][] {
  return [
    ...groupBy(open, ({ code, question }) => [code, ...question.answers.map(({ value }) => value)].join(" ")).values(),
  ];
}

async function ask(like: readonly Asked[], io: Io, save: (answers: Answers) => Promise<void>): Promise<void> {
  const [{ code, message, question }] = like as [Asked];
  const byKey = [...groupBy(like, (found) => found.question.key).values()];
  const objects = [...new Set(like.flatMap((found) => found.objects))];
  io.info(`\n${code}: ${message}\n  ${listSome(objects)}`);
  for (const { value, consequence } of question.answers) io.info(`  ${value}: ${consequence}`);
  const choices: Choice<string>[] = [
    ...question.answers.map(({ value }) => ({
      value,
      label: byKey.length > 1 ? `${value}, for all ${byKey.length}` : value,
    })),
    ...(byKey.length > 1 ? [{ value: ONE_BY_ONE, label: "decide one by one" }] : []),
  ];
  // First, so that a stray Enter decides nothing.
  const later = { value: LATER, label: "decide later", description: "It stays a blocker." };
  const prompt = byKey.length > 1 ? `${question.prompt} (${count(byKey.length, "like question")})` : question.prompt;
  const answer = await io.select(prompt, [later, ...choices]);
  if (answer === LATER) return;
  if (answer === ONE_BY_ONE) {
    // The bare code comes last, since its answer stands for every subject that has none of its own.
    for (const one of byKey.toSorted(
      (a, b) => Number(a[0]?.question.key === code) - Number(b[0]?.question.key === code),
    ))
      await ask(one, io, save);
    return;
  }
  const reason = (await io.input("Why? The reason goes into the report:")).trim() || "Answered at the prompt.";
  await save(Object.fromEntries(like.map((found) => [found.question.key, { answer, reason }])));
}

/** Each answer is saved as it is given, so Ctrl-C loses none. */
export async function askQuestions(
  open: readonly Asked[],
  io: Io,
  save: (answers: Answers) => Promise<void>,
): Promise<void> {
  for (const like of likeQuestions(open)) await ask(like, io, save);
}
