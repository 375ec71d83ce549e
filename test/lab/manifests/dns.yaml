# Answers every query to the cluster's DNS address with "no such name".
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: dns-default, namespace: openshift-dns }
spec:
  selector: { matchLabels: &labels { dns.operator.openshift.io/daemonset-dns: default } }
  template:
    metadata: { labels: *labels }
    spec:
      nodeSelector: { kubernetes.io/hostname: n1 }
      containers:
        - name: dns
          image: lab.test/dns:1
          command:
            - node
            - -e
            - |
              const socket = dgram.createSocket("udp4").bind(5353);
              socket.on("message", (query, { port, address }) => {
                socket.send([query.subarray(0, 2), Buffer.from([0x81, 0x83]), query.subarray(4)], port, address);
              });
              process.on("SIGTERM", () => process.exit());
          ports: [{ name: dns, containerPort: 5353, protocol: UDP }]
---
apiVersion: v1
kind: Service
metadata: { name: dns-default, namespace: openshift-dns }
spec:
  clusterIP: 172.30.0.10
  selector: { dns.operator.openshift.io/daemonset-dns: default }
  ports: [{ name: dns, port: 53, targetPort: 5353, protocol: UDP }]
