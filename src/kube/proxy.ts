import { contains, parseCidr, parseIp } from "../model/addresses.ts";

function exempts(entry: string, { hostname, port }: URL): boolean {
  if (entry === "*") return true;
  const [range, address] = [parseCidr(entry), parseIp(hostname)];
  if (range) return address !== undefined && contains(range, address);
  const domain = entry.replace(/^\*?\./, "");
  return [hostname, `${hostname}:${port || 443}`].some((host) => host === domain || host.endsWith(`.${domain}`));
}

/** The proxy that kubectl would take from the environment. The client library ignores these variables. */
export function proxyFor(server: string, env: NodeJS.ProcessEnv): string | undefined {
  const url = new URL(server);
  const proxy = url.protocol === "https:" ? env.HTTPS_PROXY || env.https_proxy : env.HTTP_PROXY || env.http_proxy;
  if (!proxy || /^(localhost|127\.[\d.]+|\[::1\])$/.test(url.hostname)) return undefined;
  const exemptions = (env.NO_PROXY || env.no_proxy || "").toLowerCase().split(/[\s,]+/);
  if (exemptions.some((entry) => entry && exempts(entry, url))) return undefined;
  return proxy.includes("://") ? proxy : `http://${proxy}`;
}
