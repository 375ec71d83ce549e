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

/** The latest dump of each etcd. Most of it is large definitions that never change, so only newer values are fetched. */
const latest = new Map<string, { revision: number; values: Map<string, string> }>();

export async function dump(etcd: string): Promise<Map<string, string>> {
  const range = { key: base64("/registry/"), range_end: base64("/registry0") };
  const { revision: known = 0, values: before } = latest.get(etcd) ?? {};
  const { kvs, header } = await post(etcd, "range", { ...range, keys_only: true });
  const { revision } = header;
  const newer = await post(etcd, "range", { ...range, revision, min_mod_revision: known + 1 });
  const changed = new Map((newer.kvs ?? []).map(({ key, value }) => [key, value]));
  const kept = kvs.filter(({ key }) => !LEFT_ALONE.test(Buffer.from(key, "base64").toString()));
  const values = new Map<string, string>(kept.map(({ key }) => [key, changed.get(key) ?? before.get(key)]));
  latest.set(etcd, { revision: Number(revision), values });
  return values;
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
