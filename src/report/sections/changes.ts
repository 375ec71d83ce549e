import type { Change } from "../../model/changes.ts";
import { cached, compareText, groupBy } from "../../model/collections.ts";
import { namespaceOfRef, pathOf, refOf } from "../../model/objects/meta.ts";
import { SOURCE_ANNOTATION } from "../../model/objects/policy.ts";
import { GIT_MOMENTS, type GitEdit, type GitMoment, type GitOpsAdvice } from "../../model/plan.ts";
import { count, listSome } from "../../model/text.ts";
import { differ } from "../diff.ts";
import { type Block, code, fitting, heading, type Limits, paragraph, prose, type Section, table } from "../document.ts";
import type { Subject } from "../subject.ts";

const APPLICATIONS_IN_FULL = 10;

const MOMENT_TITLES: Readonly<Record<GitMoment, string>> = {
  now: "Now",
  "once-crds-exist": "Once OVN's CRDs exist",
  "before-finalize": "Before finalize",
};

/** The same for changes that differ only in which object they go to, which may also be named inside them. */
function contentKey({ action, object, source }: Change): string {
  const own = namespaceOfRef(refOf(object)) ?? namespaceOfRef(source[0] ?? "");
  const metadata = { ...object.metadata, name: undefined, namespace: undefined };
  return JSON.stringify([action, { ...object, metadata }], (key, value) =>
    key === SOURCE_ANNOTATION || value === own ? "" : value,
  );
}

const grouped = new WeakMap<readonly Change[], Change[][][]>();

/** By cause, then by content. Each format of the report asks for the same. */
function variantsOf(changes: readonly Change[]): Change[][][] {
  return cached(grouped, changes, () =>
    Array.from(groupBy(changes, ({ step, reason }) => `${step} ${reason}`).values(), (like) => [
      ...groupBy(like, contentKey).values(),
    ]),
  );
}

export function changesSection({ plan, snapshot }: Subject, limits: Limits): Section {
  const diffOf = differ(snapshot);
  const variants = variantsOf(plan.changes);
  const everyOneFits = variants.flat().length <= limits.diffs;

  const blocks: Block[] = [
    paragraph(
      prose(
        `${count(plan.changes.length, "change")} to your own objects. The folder \`manifests/\` has each one in full.`,
      ),
    ),
  ];
  for (const like of variants) {
    const { reason, step } = like.flat()[0] as Change;
    const share = everyOneFits ? like.length : fitting(like, limits);
    blocks.push(
      heading(prose(reason)),
      paragraph([`${count(like.flat().length, "change")}, in step `, code(step), "."]),
    );
    for (const [first, ...twins] of like.slice(0, share) as [Change, ...Change[]][]) {
      blocks.push({ type: "diff", text: diffOf(first) });
      if (twins.length > 0)
        blocks.push(
          paragraph(
            `The same for ${listSome(
              twins.map(({ object }) => pathOf(object)),
              fitting(twins, limits),
            )}.`,
          ),
        );
    }
    const rest = like.slice(share).flat();
    if (rest.length > 0)
      blocks.push(
        paragraph(
          `${count(rest.length, "more change")} of this kind, shown in manifests/: ${listSome(
            rest.map(({ object }) => pathOf(object)),
            5,
          )}.`,
        ),
      );
  }
  return { id: "changes", title: "Changes", blocks };
}

function adviceBlocks({ tool, application, path, pause, resume, edits }: GitOpsAdvice, { names }: Limits): Block[] {
  const inOrder = edits.toSorted((a, b) => GIT_MOMENTS.indexOf(a.when) - GIT_MOMENTS.indexOf(b.when));
  return [
    heading(`${tool}: ${application}${path ? ` (${path})` : ""}`),
    paragraph(["To pause it by hand: ", code(pause), ...(resume ? [". To resume it: ", code(resume)] : [])]),
    ...table(
      ["When", "In Git", "Object", "Why"],
      inOrder,
      ({ when, action, object, manifest, reason }) => [
        MOMENT_TITLES[when],
        action,
        object,
        [...prose(reason), manifest ? ` See ${manifest}.` : ""],
      ],
      names,
    ),
  ];
}

/** One row for each kind of edit, in place of a table for each application. */
function foldedAdvice(advice: readonly GitOpsAdvice[], { rows }: Limits): Block[] {
  const edits = advice.flatMap(({ application, edits: own }) => own.map((edit) => ({ ...edit, application })));
  const kinds = groupBy(edits, ({ when, action, reason }) => `${GIT_MOMENTS.indexOf(when)} ${action} ${reason}`);
  return [
    ...table(
      ["When", "In Git", "Applications", "Why"],
      [...kinds].sort(([a], [b]) => compareText(a, b)).map(([, like]) => like),
      (like) => {
        const { when, action, reason } = like[0] as GitEdit;
        const applications = listSome([...new Set(like.map(({ application }) => application))], 3);
        return [MOMENT_TITLES[when], `${action} ${count(like.length, "object")}`, applications, prose(reason)];
      },
      rows,
    ),
    paragraph(
      prose("Each application's manifests are in a folder of its own under `gitops/`, and plan.json lists its edits."),
    ),
  ];
}

export function gitOpsSection({ plan }: Subject, limits: Limits): Section {
  const { gitops, gitPauses = [], settings } = plan;
  const lines = [
    gitops.length > 0 &&
      "These applications own objects that the migration changes or removes. Unless Git says the same, they will revert the plan's edits, or fail to sync once the SDN's kinds are gone.",
    gitops.length > 0 &&
      settings.gitops === "deliver" &&
      "Git delivers their policies and firewalls: `apply` waits for those and checks them, and a rollback leaves them.",
    gitPauses.length > 0 &&
      `Before the outage, \`gitops/pause.sh\` pauses ${count(gitPauses.length, "Argo CD or Flux object")}, which \`apply\` checks. \`gitops/resume.sh\` resumes them.`,
  ].filter((line) => line !== false);
  const advice =
    gitops.length > APPLICATIONS_IN_FULL
      ? foldedAdvice(gitops, limits)
      : gitops.flatMap((one) => adviceBlocks(one, limits));
  return {
    id: "gitops",
    title: "GitOps",
    blocks: lines.length > 0 ? [paragraph(prose(lines.join(" "))), ...advice] : [],
  };
}
