apiVersion: apps/v1
kind: Deployment
metadata: { name: ovnkube-db, namespace: ovn-kubernetes }
spec:
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { name: ovnkube-db }
  template:
    metadata:
      labels: { name: ovnkube-db, ovn-db-pod: "true" }
    spec:
      serviceAccountName: ovnkube-db
      priorityClassName: system-cluster-critical
      hostNetwork: true
      dnsPolicy: Default
      # The files are on this node's disk.
      affinity: "{{onDatabaseNode}}"
      tolerations: [{ operator: Exists }]
      imagePullSecrets: "{{imagePullSecrets}}"
      securityContext: { runAsUser: 0, seLinuxOptions: { type: spc_t } }
      # The script sleeps through SIGTERM, and the databases lose nothing when killed.
      terminationGracePeriodSeconds: 2
      containers:
        - name: nb-ovsdb
          image: "{{image}}"
          imagePullPolicy: IfNotPresent
          command: [/root/ovnkube.sh, nb-ovsdb]
          envFrom: &config [{ configMapRef: { name: ovn-config } }]
          env: &env
            - { name: K8S_NODE, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
            - { name: K8S_NODE_IP, valueFrom: { fieldRef: { fieldPath: status.hostIP } } }
          resources: &resources { requests: { cpu: 100m, memory: 300Mi } }
          terminationMessagePolicy: FallbackToLogsOnError
          readinessProbe:
            exec: { command: [/usr/bin/ovn-kube-util, readiness-probe, -t, ovnnb-db] }
            periodSeconds: 3
            timeoutSeconds: 15
          volumeMounts: &mounts
            - { name: data, mountPath: /etc/ovn }
            - { name: run, mountPath: /var/run/openvswitch }
            - { name: run, mountPath: /var/run/ovn }
            - { name: logs, mountPath: /var/log/ovn }
            - { name: certificates, mountPath: /ovn-cert, readOnly: true }
        - name: sb-ovsdb
          image: "{{image}}"
          imagePullPolicy: IfNotPresent
          command: [/root/ovnkube.sh, sb-ovsdb]
          envFrom: *config
          env: *env
          resources: *resources
          terminationMessagePolicy: FallbackToLogsOnError
          readinessProbe:
            exec: { command: [/usr/bin/ovn-kube-util, readiness-probe, -t, ovnsb-db] }
            periodSeconds: 3
            timeoutSeconds: 15
          volumeMounts: *mounts
      volumes:
        - { name: data, hostPath: { path: /var/lib/ovn-kubernetes, type: DirectoryOrCreate } }
        - { name: run, hostPath: { path: /run/openvswitch, type: DirectoryOrCreate } }
        - { name: logs, emptyDir: {} }
        - name: certificates
          secret:
            secretName: ovn-cert
            defaultMode: 256
            items:
              - { key: ca.crt, path: ca-cert.pem }
              - { key: server.crt, path: ovnnb-cert.pem }
              - { key: server.key, path: ovnnb-privkey.pem }
              - { key: server.crt, path: ovnsb-cert.pem }
              - { key: server.key, path: ovnsb-privkey.pem }
              - { key: client.crt, path: ovncontroller-cert.pem }
              - { key: client.key, path: ovncontroller-privkey.pem }
