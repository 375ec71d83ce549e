apiVersion: apps/v1
kind: Deployment
metadata: { name: ovnkube-master, namespace: ovn-kubernetes }
spec:
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { name: ovnkube-master }
  template:
    metadata:
      labels: { name: ovnkube-master }
    spec:
      serviceAccountName: ovnkube-master
      priorityClassName: system-cluster-critical
      hostNetwork: true
      dnsPolicy: Default
      affinity: "{{onDatabaseNode}}"
      tolerations: [{ operator: Exists }]
      imagePullSecrets: "{{imagePullSecrets}}"
      securityContext: { runAsUser: 0, seLinuxOptions: { type: spc_t } }
      terminationGracePeriodSeconds: 2
      containers:
        - name: ovn-northd
          image: "{{image}}"
          imagePullPolicy: IfNotPresent
          command: [/root/ovnkube.sh, run-ovn-northd]
          envFrom: &config [{ configMapRef: { name: ovn-config } }]
          env: &env
            - { name: K8S_NODE, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
            # Here it is only where the metrics and the profiler listen, and they ask for no credentials.
            - { name: K8S_NODE_IP, value: 127.0.0.1 }
          securityContext: { capabilities: { add: [SYS_NICE] } }
          resources: &resources { requests: { cpu: 100m, memory: 300Mi } }
          terminationMessagePolicy: FallbackToLogsOnError
          readinessProbe:
            exec: { command: [/usr/bin/ovn-kube-util, readiness-probe, -t, ovn-northd] }
            periodSeconds: 3
            timeoutSeconds: 15
          volumeMounts: &mounts
            - { name: run, mountPath: /var/run/openvswitch }
            - { name: run, mountPath: /var/run/ovn }
            - { name: logs, mountPath: /var/log/ovn }
            - { name: logs, mountPath: /var/log/ovn-kubernetes }
            - { name: certificates, mountPath: /ovn-cert, readOnly: true }
        - name: ovnkube-master
          image: "{{image}}"
          imagePullPolicy: IfNotPresent
          command: [/root/ovnkube.sh, ovn-master]
          envFrom: *config
          env: *env
          resources: *resources
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts: *mounts
      volumes:
        - { name: run, hostPath: { path: /run/openvswitch, type: DirectoryOrCreate } }
        - { name: logs, emptyDir: {} }
        - name: certificates
          secret:
            secretName: ovn-cert
            defaultMode: 256
            items:
              - { key: ca.crt, path: ca-cert.pem }
              - { key: client.crt, path: ovnnorthd-cert.pem }
              - { key: client.key, path: ovnnorthd-privkey.pem }
              - { key: client.crt, path: ovncontroller-cert.pem }
              - { key: client.key, path: ovncontroller-privkey.pem }
