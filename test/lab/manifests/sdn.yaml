# The SDN stand-in, in the shape of the real one: the same names, labels, volumes and objects.
apiVersion: v1
kind: Namespace
metadata: { name: openshift-sdn }
---
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-host-network
  labels: { policy-group.network.openshift.io/host-network: "" }
---
apiVersion: v1
kind: Namespace
metadata: { name: openshift-dns }
---
apiVersion: network.openshift.io/v1
kind: ClusterNetwork
metadata: { name: default }
network: 10.128.0.0/14
hostsubnetlength: 9
clusterNetworks: [{ CIDR: 10.128.0.0/14, hostSubnetLength: 9 }]
serviceNetwork: 172.30.0.0/16
mtu: 1450
vxlanPort: 4789
---
# Only in multitenant mode, where every project has to reach DNS.
apiVersion: network.openshift.io/v1
kind: NetNamespace
metadata: { name: openshift-dns }
netname: openshift-dns
netid: 0
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: sdn, namespace: openshift-sdn }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: openshift-sdn }
rules:
  - { apiGroups: [network.openshift.io], resources: [clusternetworks, egressnetworkpolicies], verbs: [list, watch] }
  - { apiGroups: [network.openshift.io], resources: [hostsubnets, netnamespaces], verbs: ["*"] }
  - { apiGroups: [""], resources: [namespaces, nodes, pods, services], verbs: [get, list, watch] }
  - { apiGroups: [networking.k8s.io], resources: [networkpolicies, servicecidrs], verbs: [list, watch] }
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch] }
  - { apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: openshift-sdn }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: openshift-sdn }
subjects: [{ kind: ServiceAccount, name: sdn, namespace: openshift-sdn }]
---
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: { name: sdn-controller, namespace: openshift-sdn, labels: { app: sdn-controller } }
    spec:
      selector: { matchLabels: { app: sdn-controller } }
      template:
        metadata: { labels: { app: sdn-controller } }
        spec:
          serviceAccountName: sdn
          hostNetwork: true
          nodeSelector: { kubernetes.io/hostname: n1 }
          tolerations: [{ operator: Exists }]
          containers:
            - name: sdn-controller
              image: lab.test/sdn:1
              command: [node, /usr/libexec/lab/sdn.mjs, controller]
              env: &env
                - { name: KUBERNETES_SERVICE_HOST, value: 192.168.126.10 }
                - { name: KUBERNETES_SERVICE_PORT, value: "6443" }
                - { name: K8S_NODE_NAME, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
              resources: &resources { requests: { cpu: 100m, memory: 50Mi } }
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: { name: sdn, namespace: openshift-sdn, labels: { app: sdn } }
    spec:
      selector: { matchLabels: { app: sdn } }
      template:
        metadata: { labels: { app: sdn } }
        spec:
          serviceAccountName: sdn
          priorityClassName: system-node-critical
          hostNetwork: true
          hostPID: true
          nodeSelector: { kubernetes.io/os: linux }
          tolerations: [{ operator: Exists }]
          containers:
            - name: sdn
              image: lab.test/sdn:1
              command: [node, /usr/libexec/lab/sdn.mjs, node]
              env: *env
              resources: *resources
              securityContext: { privileged: true }
              readinessProbe: { tcpSocket: { host: 127.0.0.1, port: 10257 }, periodSeconds: 1, timeoutSeconds: 10 }
              lifecycle:
                preStop:
                  exec: { command: [rm, -f, /etc/cni/net.d/80-openshift-network.conf, /host-cni-bin/openshift-sdn] }
              volumeMounts:
                - { name: host-var-run-ovs, mountPath: /run/openvswitch }
                - { name: host-var-run-openshift-sdn, mountPath: /run/openshift-sdn }
                - { name: host-run-netns, mountPath: /run/netns, mountPropagation: HostToContainer }
                - { name: host-cni-conf, mountPath: /etc/cni/net.d }
                - { name: host-cni-bin, mountPath: /host-cni-bin }
                - { name: host-var-lib-cni-networks, mountPath: /var/lib/cni/networks/openshift-sdn }
          volumes:
            - { name: host-var-run-ovs, hostPath: { path: /run/openvswitch } }
            - { name: host-var-run-openshift-sdn, hostPath: { path: /run/openshift-sdn } }
            - { name: host-run-netns, hostPath: { path: /run/netns } }
            - { name: host-cni-conf, hostPath: { path: /etc/cni/net.d } }
            - { name: host-cni-bin, hostPath: { path: /opt/cni/bin } }
            - { name: host-var-lib-cni-networks, hostPath: { path: /var/lib/cni/networks/openshift-sdn } }
  # Only where the hosts do not run Open vSwitch themselves.
  - apiVersion: apps/v1
    kind: DaemonSet
    metadata: { name: ovs, namespace: openshift-sdn, labels: { app: ovs } }
    spec:
      selector: { matchLabels: { app: ovs } }
      template:
        metadata: { labels: { app: ovs } }
        spec:
          serviceAccountName: sdn
          hostNetwork: true
          hostPID: true
          nodeSelector: { kubernetes.io/os: linux }
          tolerations: [{ operator: Exists }]
          containers:
            - name: openvswitch
              image: lab.test/sdn:1
              command: [node, /usr/libexec/lab/sdn.mjs, ovs]
              resources: *resources
              securityContext: { privileged: true }
              volumeMounts:
                - { name: host-run-ovs, mountPath: /run/openvswitch }
                - { name: host-config-openvswitch, mountPath: /etc/openvswitch }
          volumes:
            - { name: host-run-ovs, hostPath: { path: /run/openvswitch } }
            - { name: host-config-openvswitch, hostPath: { path: /etc/origin/openvswitch } }
