# shop: a pod on each node, an egress firewall, and a Service on a NodePort and on the VIP.
# billing: admits only itself and shop, and leaves with an egress IP.  guest: has nothing.  ipfailover: holds the VIP.
apiVersion: v1
kind: List
items:
  - { apiVersion: v1, kind: Namespace, metadata: { name: shop } }
  - { apiVersion: v1, kind: Namespace, metadata: { name: billing } }
  - { apiVersion: v1, kind: Namespace, metadata: { name: guest } }
  - { apiVersion: v1, kind: Namespace, metadata: { name: ipfailover } }

  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: { name: web, namespace: shop }
    spec:
      selector: { matchLabels: { app: web } }
      template:
        metadata: { labels: { app: web } }
        spec:
          containers: &serve
            - name: serve
              image: lab.test/busybox:1
              command: [serve, "8080"]
              ports: [{ name: http, containerPort: 8080 }]
              readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 3 }
  - apiVersion: v1
    kind: Service
    metadata: { name: web, namespace: shop }
    spec:
      type: NodePort
      clusterIP: 172.30.0.80
      externalIPs: [192.168.126.100]
      selector: { app: web }
      ports: [{ name: http, port: 80, targetPort: 8080, nodePort: 30080 }]
  - apiVersion: network.openshift.io/v1
    kind: EgressNetworkPolicy
    metadata: { name: partners-only, namespace: shop }
    spec:
      egress:
        - { type: Allow, to: { cidrSelector: 203.0.113.0/24 } }
        - { type: Deny, to: { cidrSelector: 0.0.0.0/0 } }

  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: api, namespace: billing }
    spec:
      replicas: 1
      selector: { matchLabels: { app: api } }
      template:
        metadata: { labels: { app: api } }
        spec: { nodeSelector: { kubernetes.io/hostname: n1 }, containers: *serve }
  - apiVersion: v1
    kind: Service
    metadata: { name: api, namespace: billing }
    spec:
      clusterIP: 172.30.0.81
      selector: { app: api }
      ports: [{ name: http, port: 80, targetPort: 8080 }]
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata: { name: own-and-shop, namespace: billing }
    spec:
      podSelector: {}
      ingress:
        - from:
            - podSelector: {}
            - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: shop } }

  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: client, namespace: guest }
    spec:
      replicas: 1
      selector: { matchLabels: { app: client } }
      template:
        metadata: { labels: { app: client } }
        spec: { nodeSelector: { kubernetes.io/hostname: n2 }, containers: *serve }

  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: ipfailover, namespace: ipfailover, labels: { ipfailover: shop } }
    spec:
      replicas: 2
      strategy: { type: Recreate }
      selector: { matchLabels: { ipfailover: shop } }
      template:
        metadata: { labels: { ipfailover: shop } }
        spec:
          hostNetwork: true
          affinity:
            nodeAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                nodeSelectorTerms:
                  - matchExpressions: [{ key: kubernetes.io/hostname, operator: In, values: [n2, n3] }]
          containers:
            - name: ipfailover
              image: lab.test/ipfailover:1
              securityContext: { privileged: true }
              # Keeps the two replicas on different nodes.
              ports: [{ containerPort: 63000, hostPort: 63000 }]
              env:
                - { name: OPENSHIFT_HA_CONFIG_NAME, value: shop }
                - { name: OPENSHIFT_HA_VIRTUAL_IPS, value: 192.168.126.100 }
                - { name: OPENSHIFT_HA_NETWORK_INTERFACE, value: eth0 }
                - { name: OPENSHIFT_HA_MONITOR_PORT, value: "0" }
                - { name: OPENSHIFT_HA_VRRP_ID_OFFSET, value: "10" }
                - { name: OPENSHIFT_HA_REPLICA_COUNT, value: "2" }
                - { name: OPENSHIFT_HA_PREEMPTION, value: nopreempt }
