# An invented OpenShift 4.16 cluster on openshift-sdn, cut down to the fields that matter. `npm start` plans it.
#
#   shop       a web shop behind NetworkPolicies, one of them written the OpenShift 3 way
#   payments   a deny-all egress firewall and an egress IP, kept in Git
#   trading    multicast
#   warehouse  an egress router to a partner's database
#   edge       an ipfailover VIP in front of a Service
---
apiVersion: config.openshift.io/v1
kind: ClusterVersion
metadata: { name: version }
spec: { clusterID: 5d0c7a52-8f3e-4b1a-9c64-2e7b90a1f4d8 }
status:
  desired: { version: 4.16.45 }
  history: [{ state: Completed, version: 4.16.45 }]
---
apiVersion: config.openshift.io/v1
kind: Infrastructure
metadata: { name: cluster }
status: { infrastructureName: retail-prod, controlPlaneTopology: HighlyAvailable, platformStatus: { type: BareMetal } }
---
apiVersion: config.openshift.io/v1
kind: FeatureGate
metadata: { name: cluster }
status:
  featureGates: [{ version: 4.16.45, enabled: [{ name: AdminNetworkPolicy }, { name: NetworkLiveMigration }] }]
---
apiVersion: config.openshift.io/v1
kind: Network
metadata: { name: cluster }
spec:
  networkType: OpenShiftSDN
  clusterNetwork: [{ cidr: 10.128.0.0/14, hostPrefix: 23 }]
  serviceNetwork: [172.30.0.0/16]
  externalIP: { policy: { allowedCIDRs: [192.0.2.192/28] } }
status:
  networkType: OpenShiftSDN
  clusterNetwork: [{ cidr: 10.128.0.0/14, hostPrefix: 23 }]
  serviceNetwork: [172.30.0.0/16]
  clusterNetworkMTU: 1450
---
apiVersion: operator.openshift.io/v1
kind: Network
metadata: { name: cluster }
spec:
  managementState: Managed
  clusterNetwork: [{ cidr: 10.128.0.0/14, hostPrefix: 23 }]
  serviceNetwork: [172.30.0.0/16]
  defaultNetwork:
    type: OpenShiftSDN
    openshiftSDNConfig: { mode: NetworkPolicy, mtu: 1450, vxlanPort: 4789 }
---
apiVersion: network.openshift.io/v1
kind: ClusterNetwork
metadata: { name: default }
pluginName: redhat/openshift-ovs-networkpolicy
clusterNetworks: [{ CIDR: 10.128.0.0/14, hostSubnetLength: 9 }]
serviceNetwork: 172.30.0.0/16
vxlanPort: 4789
mtu: 1450
---
apiVersion: operator.openshift.io/v1
kind: IngressController
metadata: { name: default, namespace: openshift-ingress-operator }
status: { endpointPublishingStrategy: { type: HostNetwork } }
---
apiVersion: config.openshift.io/v1
kind: ClusterOperatorList
items:
  - metadata: { name: dns }
    status: { conditions: [{ type: Available, status: "True" }, { type: Degraded, status: "False" }] }
  - metadata: { name: ingress }
    status: { conditions: [{ type: Available, status: "True" }, { type: Degraded, status: "False" }] }
  - metadata: { name: machine-config }
    status: { conditions: [{ type: Available, status: "True" }, { type: Degraded, status: "False" }] }
  - metadata: { name: network }
    status: { conditions: [{ type: Available, status: "True" }, { type: Degraded, status: "False" }] }
---
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPoolList
items:
  - metadata: { name: master }
    spec: { nodeSelector: { matchLabels: { node-role.kubernetes.io/master: "" } } }
    status: { machineCount: 3, updatedMachineCount: 3, readyMachineCount: 3, degradedMachineCount: 0 }
  - metadata: { name: worker }
    spec: { nodeSelector: { matchLabels: { node-role.kubernetes.io/worker: "" } } }
    status: { machineCount: 3, updatedMachineCount: 3, readyMachineCount: 3, degradedMachineCount: 0 }
---
apiVersion: v1
kind: NodeList
items:
  - metadata: { name: master-0, labels: { node-role.kubernetes.io/master: "" } }
    status:
      addresses: [{ type: InternalIP, address: 192.0.2.11 }]
      allocatable: { cpu: 7500m, memory: 31Gi }
      conditions: [{ type: Ready, status: "True" }]
  - metadata: { name: master-1, labels: { node-role.kubernetes.io/master: "" } }
    status:
      addresses: [{ type: InternalIP, address: 192.0.2.12 }]
      allocatable: { cpu: 7500m, memory: 31Gi }
      conditions: [{ type: Ready, status: "True" }]
  - metadata: { name: master-2, labels: { node-role.kubernetes.io/master: "" } }
    status:
      addresses: [{ type: InternalIP, address: 192.0.2.13 }]
      allocatable: { cpu: 7500m, memory: 31Gi }
      conditions: [{ type: Ready, status: "True" }]
  - metadata: { name: worker-0, labels: { node-role.kubernetes.io/worker: "" } }
    status:
      addresses: [{ type: InternalIP, address: 192.0.2.21 }]
      allocatable: { cpu: 7500m, memory: 31Gi }
      conditions: [{ type: Ready, status: "True" }]
  - metadata: { name: worker-1, labels: { node-role.kubernetes.io/worker: "" } }
    status:
      addresses: [{ type: InternalIP, address: 192.0.2.22 }]
      allocatable: { cpu: 7500m, memory: 31Gi }
      conditions: [{ type: Ready, status: "True" }]
  - metadata: { name: worker-2, labels: { node-role.kubernetes.io/worker: "" } }
    status:
      addresses: [{ type: InternalIP, address: 192.0.2.23 }]
      allocatable: { cpu: 7500m, memory: 31Gi }
      conditions: [{ type: Ready, status: "True" }]
---
# worker-2 is the standby for the egress IP. It holds none just now, so older operators forget to label it.
apiVersion: network.openshift.io/v1
kind: HostSubnetList
items:
  - metadata: { name: master-0 }
    host: master-0
    hostIP: 192.0.2.11
    subnet: 10.128.0.0/23
  - metadata: { name: master-1 }
    host: master-1
    hostIP: 192.0.2.12
    subnet: 10.129.0.0/23
  - metadata: { name: master-2 }
    host: master-2
    hostIP: 192.0.2.13
    subnet: 10.130.0.0/23
  - metadata: { name: worker-0 }
    host: worker-0
    hostIP: 192.0.2.21
    subnet: 10.131.0.0/23
  - metadata: { name: worker-1 }
    host: worker-1
    hostIP: 192.0.2.22
    subnet: 10.128.2.0/23
    egressCIDRs: [192.0.2.128/28]
    egressIPs: [192.0.2.130]
  - metadata: { name: worker-2 }
    host: worker-2
    hostIP: 192.0.2.23
    subnet: 10.129.2.0/23
    egressCIDRs: [192.0.2.128/28]
---
apiVersion: v1
kind: NamespaceList
items:
  - metadata:
      name: default
      labels:
        kubernetes.io/metadata.name: default
        name: default
  - metadata: { name: edge, labels: { kubernetes.io/metadata.name: edge } }
  - metadata: { name: kube-system, labels: { kubernetes.io/metadata.name: kube-system } }
  - metadata: { name: openshift-dns, labels: { kubernetes.io/metadata.name: openshift-dns } }
  - metadata:
      name: openshift-host-network
      labels:
        kubernetes.io/metadata.name: openshift-host-network
        policy-group.network.openshift.io/host-network: ""
        policy-group.network.openshift.io/ingress: ""
  - metadata:
      name: openshift-ingress
      labels:
        kubernetes.io/metadata.name: openshift-ingress
        policy-group.network.openshift.io/ingress: ""
  - metadata: { name: openshift-sdn, labels: { kubernetes.io/metadata.name: openshift-sdn } }
  - metadata:
      name: payments
      labels:
        kubernetes.io/metadata.name: payments
        argocd.argoproj.io/instance: payments
  - metadata: { name: shop, labels: { kubernetes.io/metadata.name: shop } }
  - metadata: { name: trading, labels: { kubernetes.io/metadata.name: trading } }
  - metadata: { name: warehouse, labels: { kubernetes.io/metadata.name: warehouse } }
---
apiVersion: network.openshift.io/v1
kind: NetNamespaceList
items:
  - { metadata: { name: default }, netname: default, netid: 0 }
  - { metadata: { name: edge }, netname: edge, netid: 7301144 }
  - { metadata: { name: kube-system }, netname: kube-system, netid: 1583920 }
  - { metadata: { name: openshift-dns }, netname: openshift-dns, netid: 9120473 }
  - { metadata: { name: openshift-host-network }, netname: openshift-host-network, netid: 4410856 }
  - { metadata: { name: openshift-ingress }, netname: openshift-ingress, netid: 2675031 }
  - { metadata: { name: openshift-sdn }, netname: openshift-sdn, netid: 8034419 }
  - { metadata: { name: payments }, netname: payments, netid: 5528710, egressIPs: [192.0.2.130] }
  - { metadata: { name: shop }, netname: shop, netid: 3197465 }
  - metadata: { name: trading, annotations: { netnamespace.network.openshift.io/multicast-enabled: "true" } }
    netname: trading
    netid: 6842207
  - { metadata: { name: warehouse }, netname: warehouse, netid: 1049388 }
---
# The SDN reads 0.0.0.0/32 as everything and OVN as nothing. Spelled right, it would also cut off the API under OVN.
apiVersion: network.openshift.io/v1
kind: EgressNetworkPolicy
metadata: { name: card-network-only, namespace: payments, labels: { argocd.argoproj.io/instance: payments } }
spec:
  egress:
    - { type: Allow, to: { cidrSelector: 198.51.100.0/24 } }
    - { type: Allow, to: { cidrSelector: 192.0.2.200/32 } }
    - { type: Deny, to: { cidrSelector: 0.0.0.0/32 } }
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: { name: payments, namespace: openshift-gitops }
spec: { source: { path: tenants/payments }, syncPolicy: { automated: { selfHeal: true } } }
---
# Under the SDN, admitting the namespace default admits the routers on the hosts. Under OVN it does not.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicyList
items:
  - metadata: { name: from-own-namespace, namespace: shop }
    spec:
      podSelector: {}
      ingress: [{ from: [{ podSelector: {} }] }]
  - metadata: { name: from-router, namespace: shop }
    spec:
      podSelector: { matchLabels: { app: web } }
      ingress: [{ from: [{ namespaceSelector: { matchLabels: { name: default } } }], ports: [{ port: 8080 }] }]
  - metadata: { name: from-shop, namespace: payments, labels: { argocd.argoproj.io/instance: payments } }
    spec:
      podSelector: {}
      ingress:
        - from: [{ namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: shop } } }]
          ports: [{ port: 8443 }]
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: stock-db-router, namespace: warehouse }
spec:
  replicas: 1
  selector: { matchLabels: { app: stock-db-router } }
  template:
    metadata:
      labels: { app: stock-db-router }
      annotations: { pod.network.openshift.io/assign-macvlan: "true" }
    spec:
      initContainers:
        - name: setup
          image: registry.example.com/openshift4/ose-egress-router:v4.16
          securityContext: { privileged: true }
          env:
            - { name: EGRESS_ROUTER_MODE, value: init }
            - { name: EGRESS_SOURCE, value: 192.0.2.150/24 }
            - { name: EGRESS_GATEWAY, value: 192.0.2.1 }
            - { name: EGRESS_DESTINATION, value: 5432 tcp 203.0.113.40 }
      containers: [{ name: wait, image: "registry.example.com/openshift4/ose-pod:v4.16" }]
---
# Under OVN the address of ens3 moves to br-ex, and a VIP left on ens3 goes dead.
apiVersion: apps/v1
kind: Deployment
metadata: { name: ipfailover, namespace: edge }
spec:
  replicas: 2
  selector: { matchLabels: { app: ipfailover } }
  template:
    metadata: { labels: { app: ipfailover } }
    spec:
      hostNetwork: true
      nodeSelector: { node-role.kubernetes.io/worker: "" }
      containers:
        - name: keepalived
          image: registry.example.com/openshift4/ose-keepalived-ipfailover:v4.16
          securityContext: { privileged: true }
          env:
            - { name: OPENSHIFT_HA_VIRTUAL_IPS, value: 192.0.2.200 }
            - { name: OPENSHIFT_HA_NETWORK_INTERFACE, value: ens3 }
            - { name: OPENSHIFT_HA_MONITOR_PORT, value: "0" }
            - { name: OPENSHIFT_HA_REPLICA_COUNT, value: "2" }
            - { name: OPENSHIFT_HA_VRRP_ID_OFFSET, value: "10" }
---
apiVersion: v1
kind: PodList
items:
  - metadata: { name: gateway-0, namespace: edge, labels: { app: gateway } }
    spec: { nodeName: worker-0, containers: [{ name: gateway }] }
    status: { phase: Running, podIP: 10.131.0.12 }
  - metadata: { name: dns-default-0, namespace: openshift-dns, labels: { app: dns } }
    spec: { nodeName: worker-0, containers: [{ name: dns }] }
    status: { phase: Running, podIP: 10.131.0.3 }
  - metadata: { name: router-default-0, namespace: openshift-ingress, labels: { app: router } }
    spec: { nodeName: worker-0, hostNetwork: true, containers: [{ name: router }] }
    status: { phase: Running, podIP: 192.0.2.21 }
  - metadata: { name: api-0, namespace: payments, labels: { app: api } }
    spec: { nodeName: worker-1, containers: [{ name: api }] }
    status: { phase: Running, podIP: 10.128.2.20 }
  - metadata: { name: db-0, namespace: shop, labels: { app: db } }
    spec: { nodeName: worker-2, containers: [{ name: db }] }
    status: { phase: Running, podIP: 10.129.2.31 }
  - metadata: { name: web-0, namespace: shop, labels: { app: web } }
    spec: { nodeName: worker-0, containers: [{ name: web }] }
    status: { phase: Running, podIP: 10.131.0.30 }
  - metadata: { name: web-1, namespace: shop, labels: { app: web } }
    spec: { nodeName: worker-1, containers: [{ name: web }] }
    status: { phase: Running, podIP: 10.128.2.30 }
  - metadata: { name: feed-0, namespace: trading, labels: { app: feed } }
    spec: { nodeName: worker-1, containers: [{ name: feed }] }
    status: { phase: Running, podIP: 10.128.2.40 }
  - metadata: { name: pricer-0, namespace: trading, labels: { app: pricer } }
    spec: { nodeName: worker-2, containers: [{ name: pricer }] }
    status: { phase: Running, podIP: 10.129.2.41 }
  - metadata: { name: picker-0, namespace: warehouse, labels: { app: picker } }
    spec: { nodeName: worker-2, containers: [{ name: picker }] }
    status: { phase: Running, podIP: 10.129.2.50 }
---
apiVersion: v1
kind: ServiceList
items:
  - metadata: { name: kubernetes, namespace: default }
    spec:
      clusterIP: 172.30.0.1
      ports: [{ protocol: TCP, port: 443, targetPort: 6443 }]
  - metadata: { name: gateway, namespace: edge }
    spec:
      clusterIP: 172.30.14.7
      selector: { app: gateway }
      ports: [{ protocol: TCP, port: 443, targetPort: 8443 }]
      externalIPs: [192.0.2.200]
  - metadata: { name: dns-default, namespace: openshift-dns }
    spec:
      clusterIP: 172.30.0.10
      selector: { app: dns }
      ports: [{ protocol: UDP, port: 53, targetPort: 5353 }]
  - metadata: { name: api, namespace: payments }
    spec:
      clusterIP: 172.30.52.18
      selector: { app: api }
      ports: [{ protocol: TCP, port: 443, targetPort: 8443 }]
  - metadata: { name: db, namespace: shop }
    spec:
      clusterIP: 172.30.88.5
      selector: { app: db }
      ports: [{ protocol: TCP, port: 5432, targetPort: 5432 }]
  - metadata: { name: web, namespace: shop }
    spec:
      clusterIP: 172.30.88.4
      selector: { app: web }
      ports: [{ protocol: TCP, port: 80, targetPort: 8080 }]
  - metadata: { name: stock-db, namespace: warehouse }
    spec:
      clusterIP: 172.30.61.9
      selector: { app: stock-db-router }
      ports: [{ protocol: TCP, port: 5432, targetPort: 5432 }]
---
apiVersion: v1
kind: EndpointsList
items:
  - metadata: { name: kubernetes, namespace: default }
    subsets:
      - ports: [{ protocol: TCP, port: 6443 }]
        addresses:
          - { ip: 192.0.2.11 }
          - { ip: 192.0.2.12 }
          - { ip: 192.0.2.13 }
  - metadata: { name: gateway, namespace: edge }
    subsets:
      - ports: [{ protocol: TCP, port: 8443 }]
        addresses:
          - { ip: 10.131.0.12, nodeName: worker-0, targetRef: { kind: Pod, name: gateway-0 } }
  - metadata: { name: dns-default, namespace: openshift-dns }
    subsets:
      - ports: [{ protocol: UDP, port: 5353 }]
        addresses:
          - { ip: 10.131.0.3, nodeName: worker-0, targetRef: { kind: Pod, name: dns-default-0 } }
  - metadata: { name: api, namespace: payments }
    subsets:
      - ports: [{ protocol: TCP, port: 8443 }]
        addresses:
          - { ip: 10.128.2.20, nodeName: worker-1, targetRef: { kind: Pod, name: api-0 } }
  - metadata: { name: db, namespace: shop }
    subsets:
      - ports: [{ protocol: TCP, port: 5432 }]
        addresses:
          - { ip: 10.129.2.31, nodeName: worker-2, targetRef: { kind: Pod, name: db-0 } }
  - metadata: { name: web, namespace: shop }
    subsets:
      - ports: [{ protocol: TCP, port: 8080 }]
        addresses:
          - { ip: 10.131.0.30, nodeName: worker-0, targetRef: { kind: Pod, name: web-0 } }
          - { ip: 10.128.2.30, nodeName: worker-1, targetRef: { kind: Pod, name: web-1 } }
---
# NMState shows which interface holds each node's address.
apiVersion: nmstate.io/v1beta1
kind: NodeNetworkStateList
items:
  - metadata: { name: worker-0 }
    status:
      { currentState: { interfaces: [{ name: ens3, ipv4: { address: [{ ip: 192.0.2.21, prefix-length: 24 }] } }] } }
  - metadata: { name: worker-1 }
    status:
      { currentState: { interfaces: [{ name: ens3, ipv4: { address: [{ ip: 192.0.2.22, prefix-length: 24 }] } }] } }
  - metadata: { name: worker-2 }
    status:
      { currentState: { interfaces: [{ name: ens3, ipv4: { address: [{ ip: 192.0.2.23, prefix-length: 24 }] } }] } }
---
# An empty list says that there are none. A kind that is left out is unknown.
{ apiVersion: apps/v1, kind: DaemonSetList, items: [] }
---
{ apiVersion: apps.openshift.io/v1, kind: DeploymentConfigList, items: [] }
---
{ apiVersion: policy/v1, kind: PodDisruptionBudgetList, items: [] }
---
{ apiVersion: rbac.authorization.k8s.io/v1, kind: RoleList, items: [] }
---
{ apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleList, items: [] }
---
{ apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfigurationList, items: [] }
---
{ apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfigurationList, items: [] }
---
{ apiVersion: k8s.cni.cncf.io/v1, kind: NetworkAttachmentDefinitionList, items: [] }
---
{ apiVersion: nmstate.io/v1, kind: NodeNetworkConfigurationPolicyList, items: [] }
