import { cached, sortedUnique } from "../../model/collections.ts";
import type { Member } from "../places.ts";
import { type Bearing, IN_DOUBT, NO_RULES, type Plugin, type Rule } from "../rules.ts";
import type { ClassBlock, PodClass, PodClasses } from "./classes.ts";

/** A rule's hold on some pods. */
export interface Grip {
  readonly rule: Rule;
  readonly block: ClassBlock;
}

/** What bears on traffic with other pods. */
export interface PodView {
  readonly traits: string;
  readonly grips: readonly Grip[];
  /** Both plugins enforce the same. */
  readonly unchanged: boolean;
}

/** What bears on all other traffic. Classes that are treated alike there share one. */
export interface OuterView {
  readonly traits: string;
  readonly rules: readonly Rule[];
  /** Those of them that are enforced today. */
  readonly today: readonly Rule[];
  readonly classes: number[];
}

export interface Profile {
  readonly pods: PodView;
  readonly outer: OuterView;
}

function reachesOut({ addresses, hosts, inner, name }: Rule): boolean {
  return !!(addresses || hosts || inner || name);
}

function outerKey({ addresses, hosts, inner, name, ports, origin }: Rule): string {
  return `${origin.rank} ${ports.id} ${addresses?.id} ${hosts?.id} ${inner ? "inner" : ""} ${name}`;
}

function outerRules({ rules, outsideRules }: Bearing): readonly Rule[] {
  return rules.length + outsideRules.length === 0 ? NO_RULES : rules.filter(reachesOut).concat(outsideRules);
}

/** Whether each grip has its like among the others. Order does not matter where every rule allows. */
function isWithin(grips: readonly Grip[], others: readonly Grip[]): boolean {
  return grips.every(
    ({ rule, block }) =>
      rule.origin.action === "Allow" &&
      others.some((other) => other.block === block && other.rule.ports === rule.ports),
  );
}

/** Each class's profile in one direction, under both plugins together. */
export function profilesOf(
  classes: PodClasses,
  plugins: readonly [Plugin, Plugin],
  direction: "inbound" | "outbound",
): { profiles: Profile[]; outerViews: OuterView[] } {
  const outerViews = new Map<string, OuterView>();
  const gripsOf = ({ rules }: Bearing): Grip[] =>
    rules.flatMap((rule) => classes.named(rule).map((block) => ({ rule, block })));
  const firewallKeys = new Map<readonly Rule[], string>();
  const keyOf = ({ rules, outsideRules }: Bearing): string =>
    `${sortedUnique(rules.filter(reachesOut).map(outerKey))};${cached(firewallKeys, outsideRules, () => outsideRules.map(outerKey).join())}`;

  function ownState(member: Member): string {
    if (direction === "inbound") return "";
    const exits = plugins.map((plugin) => plugin.exits(member).map(({ host, ip }) => `${ip}@${host.index}`));
    const casts = plugins.some((plugin) => plugin.multicasts(member.namespace));
    return `${exits.join(";")};${casts ? member.namespace : ""}`;
  }

  function profileOf({ index, receiver }: PodClass): Profile {
    const before = plugins[0][direction](receiver);
    const after = plugins[1][direction](receiver);
    const [held, gained] = [gripsOf(before), gripsOf(after)];
    const unchanged =
      before.trait === after.trait && before.trait !== IN_DOUBT && isWithin(held, gained) && isWithin(gained, held);
    const pods = { traits: `${before.trait},${after.trait}`, grips: held.concat(gained), unchanged };
    const traits = `${pods.traits},${before.outsideTrait},${after.outsideTrait}`;
    const outer = cached(outerViews, `${traits}|${keyOf(before)}|${keyOf(after)}|${ownState(receiver)}`, () => {
      const today = outerRules(before);
      return { traits, rules: today.concat(outerRules(after)), today, classes: [] };
    });
    outer.classes.push(index);
    return { pods, outer };
  }

  return { profiles: classes.all.map(profileOf), outerViews: [...outerViews.values()] };
}
