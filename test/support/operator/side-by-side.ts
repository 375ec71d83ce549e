// Lets the lab's two plugins be deployed together, as a live migration has them. No packet passes from one to the other.
import { OVN_NODE_SUBNETS } from "../../../src/model/names.ts";
import { K, OVN, PLUGIN_NAMESPACE } from "./objects.ts";

const BOOTED = "/var/lib/booted";
const ON_OVN = `[ -e ${BOOTED}/ovn ]`;

/** OpenShift keeps the plugin's file in /run, so a reboot loses it. */
export const BOOT_INTO_OVN = `mkdir -p ${BOOTED}; touch ${BOOTED}/ovn; rm -f /etc/cni/net.d/80-openshift-network.conf`;

const behind = (guard: string, command: string[]) => ["bash", "-c", `${guard}; exec "$@"`, "-", ...command];

/** A node's daemon idles, and is ready, unless the node has booted into its plugin. */
export function sideBySide(object) {
  if (object.kind !== K.DaemonSet.kind || !["sdn", "ovnkube-node"].includes(object.metadata.name)) return object;
  const { spec } = object.spec.template;
  spec.volumes.push({ name: "booted", hostPath: { path: BOOTED, type: "DirectoryOrCreate" } });
  spec.terminationGracePeriodSeconds = 2;
  for (const container of spec.containers) {
    const { exec, tcpSocket } = container.readinessProbe;
    container.volumeMounts.push({ name: "booted", mountPath: BOOTED });
    if (tcpSocket) {
      const answer = `node -e 'net.createServer().listen(${tcpSocket.port}, "${tcpSocket.host}")'`;
      container.command = behind(`${ON_OVN} && exec ${answer}`, container.command);
    } else {
      container.command = behind(`${ON_OVN} || exec sleep 86400`, container.command);
      exec.command = behind(`${ON_OVN} || exit 0`, exec.command);
    }
  }
  return object;
}

/** In a live migration OpenShift's ovnkube takes each node's subnet from its HostSubnet. */
export function keepSubnets({ api, loops, on }): void {
  on("Namespace", (after, before) => {
    if (before || after.metadata.name !== PLUGIN_NAMESPACE[OVN]) return;
    void loops.spawn(async () => {
      for (const { host, subnet } of await api.list(K.HostSubnet)) {
        const annotations = { [OVN_NODE_SUBNETS]: JSON.stringify({ default: [subnet] }) };
        await api.patch(K.Node, host, { metadata: { annotations } });
      }
    });
  });
}
