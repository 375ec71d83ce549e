# Measures the outage from inside the pod network. The time of the last good connection is kept on the node,
# so that the pod which replaces this one can tell how long the gap was, by the same clock.
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: migrate-canary, namespace: kube-system, labels: "{{labels}}" }
spec:
  selector:
    matchLabels: "{{labels}}"
  template:
    metadata:
      labels: "{{labels}}"
    spec:
      automountServiceAccountToken: false
      dnsPolicy: Default
      affinity: "{{affinity}}"
      tolerations: [{ operator: Exists }]
      imagePullSecrets: "{{imagePullSecrets}}"
      terminationGracePeriodSeconds: 2
      containers:
        - name: canary
          image: "{{image}}"
          imagePullPolicy: IfNotPresent
          command:
            - bash
            - -c
            - |
              trap exit TERM
              last=$(cat /outage/last 2>/dev/null)
              cat /outage/gaps 2>/dev/null
              while :; do
                timeout 0.5 bash -c ': </dev/tcp/$KUBERNETES_SERVICE_HOST/$KUBERNETES_SERVICE_PORT' 2>/dev/null &
                if wait $!; then
                  now=${EPOCHREALTIME/[.,]/}
                  [[ ! $last ]] || ((now - last < 1000000)) || echo "gap $last $now" | tee -a /outage/gaps
                  last=$now
                  echo "$last" >/outage/new && mv /outage/new /outage/last
                  : >/tmp/connected
                fi
                sleep 0.25 &
                wait $!
              done
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seLinuxOptions: { type: spc_t }
          readinessProbe:
            exec: { command: [test, -e, /tmp/connected] }
            periodSeconds: 2
            timeoutSeconds: 15
          volumeMounts: [{ name: outage, mountPath: /outage }]
      volumes:
        - { name: outage, hostPath: { path: /var/lib/sdn-to-ovn/outage, type: DirectoryOrCreate } }
