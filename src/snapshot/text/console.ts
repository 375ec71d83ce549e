import type { Kind } from "../../model/kinds.ts";
import { KINDS } from "../../model/kinds.ts";
import { kindOfResource } from "../identify.ts";

/** `$`, `[root@bastion ~]#`, `me@host:~$`, `sh-4.4#`, `PS C:\>`, `%`, `❯`, and the `+` of `set -x`. */
const PROMPT =
  /^(\(\S+\) )?(\[[^\]"{]*[@ ][^\]"{]*\] ?[$#%]|[\w.-]+@[\w.-]+(:\S*| \S+)? ?[$#%>]|[\w.-]+[$#]|PS [^>]*>|[A-Z]:\\[^>]*>|[$%\u276f\u279c\u03bb]|\++)( |$|(?=oc|kubectl))/;
const COMMAND = /^([>#] ?)?(oc|kubectl|omc|omg)(\.exe)? +(get|adm|project|login|whoami|-\S+)( |$)/;
/** Warnings of `oc` and of its logger, and what `oc login`, `oc project` and `script` say. */
const REMARK =
  /^(W(arning|ARNING|arn|ARN):? |[IWE]\d{4} \d\d:\d\d:\d\d|Flag --\S+ has been deprecated|(Now u|U)sing project |Already on project |Script (started|done) on |Unable to use a TTY|```\w*$)/;
const NOTHING_FOUND = /^No resources found/;
const FAILURE = /^(Error from server|error: |Unable to connect to the server|The connection to the server )/;
const NOT_SERVED = /^error: the server doesn't have a resource type/;

export function isCommandLine(line: string): boolean {
  return PROMPT.test(line) || COMMAND.test(line);
}

/** A line that a terminal shows around the data, and that holds none. */
export function isConsoleLine(line: string): boolean {
  return isCommandLine(line) || REMARK.test(line) || NOTHING_FOUND.test(line) || FAILURE.test(line);
}

export function isFailure(line: string): boolean {
  return FAILURE.test(line) && !NOT_SERVED.test(line);
}

export function isNothingFound(line: string): boolean {
  return NOTHING_FOUND.test(line);
}

/** The kinds of which a command such as `oc get netnamespaces,egressnetworkpolicies -A` lists every object. */
export function kindsListedBy(command: string): Kind[] {
  const [, resources = "", rest = ""] = /\bget +([\w.,-]+)(.*)$/.exec(command) ?? [];
  const everywhere = /\s(-A|--all-namespaces)\b/.test(rest);
  if (rest.replace(/\s(-A|--all-namespaces|(-o|--output)[ =]?\w+)\b/g, "").trim()) return [];
  const kinds = resources.split(",").flatMap((resource) => kindOfResource(resource) ?? []);
  return kinds.filter((kind) => everywhere || !KINDS[kind].namespaced);
}
