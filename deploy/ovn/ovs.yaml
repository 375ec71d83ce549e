# Only for hosts that do not run Open vSwitch themselves.
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: ovs-node, namespace: ovn-kubernetes }
spec:
  # Under OVN the node's address is on a bridge, so stopping this pod cuts the node off. Never roll it unattended.
  updateStrategy: { type: OnDelete }
  selector:
    matchLabels: { app: ovs-node }
  template:
    metadata:
      labels: { app: ovs-node }
    spec:
      serviceAccountName: ovnkube-node
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      hostNetwork: true
      hostPID: true
      dnsPolicy: Default
      nodeSelector: { kubernetes.io/os: linux }
      tolerations: [{ operator: Exists }]
      imagePullSecrets: "{{imagePullSecrets}}"
      terminationGracePeriodSeconds: 10
      containers:
        - name: ovs-daemons
          image: "{{image}}"
          imagePullPolicy: IfNotPresent
          command: [/root/ovnkube.sh, ovs-server]
          envFrom: [{ configMapRef: { name: ovn-config } }]
          securityContext: { privileged: true, runAsUser: 0 }
          resources: { requests: { cpu: 100m, memory: 300Mi } }
          terminationMessagePolicy: FallbackToLogsOnError
          readinessProbe:
            exec: { command: [/usr/bin/ovn-kube-util, readiness-probe, -t, ovs-daemons] }
            periodSeconds: 2
            timeoutSeconds: 15
          lifecycle:
            preStop:
              exec: { command: [/usr/share/openvswitch/scripts/ovs-ctl, stop] }
          volumeMounts:
            - { name: host, mountPath: /host, readOnly: true }
            - { name: modules, mountPath: /lib/modules, readOnly: true }
            - { name: run, mountPath: /var/run/openvswitch }
            - { name: database, mountPath: /etc/openvswitch }
            - { name: database, mountPath: /var/lib/openvswitch }
            - { name: logs, mountPath: /var/log/openvswitch }
      volumes:
        - { name: host, hostPath: { path: / } }
        - { name: modules, hostPath: { path: /lib/modules } }
        - { name: run, hostPath: { path: /run/openvswitch, type: DirectoryOrCreate } }
        # Not the SDN's directory: a rollback finds that database as it was.
        - { name: database, hostPath: { path: /var/lib/ovn-kubernetes-ovs, type: DirectoryOrCreate } }
        - { name: logs, emptyDir: {} }
