// Saves and restores a whole cluster through etcd. The API server sees the restore as ordinary changes.

const base64 = (text: string) => Buffer.from(text).toString("base64");
/** The API server's own records, some of which expire. */
const LEFT_ALONE = /^\/registry\/(masterleases|peerserverleases|events|leases\/kube-system\/apiserver-)/;
const MOST_OPERATIONS = 128;

async function post(etcd: string, path: string, body) {
  const response = await fetch(`${etcd}/v3/kv/${path}`, { method: "POST", body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`etcd: ${await response.text()}`);
  return response.json();
}

export async function dump(etcd: string): Promise<Map<string, string>> {
  const { kvs } = await post(etcd, "range", { key: base64("/registry/"), range_end: base64("/registry0") });
  const kept = kvs.filter(({ key }) => !LEFT_ALONE.test(Buffer.from(key, "base64").toString()));
  return new Map(kept.map(({ key, value }) => [key, value]));
}

export async function load(etcd: string, saved: Map<string, string>): Promise<void> {
  const present = await dump(etcd);
  const operations = [
    ...[...present.keys()].filter((key) => !saved.has(key)).map((key) => ({ request_delete_range: { key } })),
    ...[...saved]
      .filter(([key, value]) => present.get(key) !== value)
      .map(([key, value]) => ({ request_put: { key, value } })),
  ];
  while (operations.length > 0) await post(etcd, "txn", { success: operations.splice(0, MOST_OPERATIONS) });
}
