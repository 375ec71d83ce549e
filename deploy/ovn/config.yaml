# The environment of every ovnkube.sh.
apiVersion: v1
kind: ConfigMap
metadata: { name: ovn-config, namespace: ovn-kubernetes }
data:
  OVN_DAEMONSET_VERSION: 1.0.0
  # Not the Service's address: nothing serves that until OVN runs.
  K8S_APISERVER: "{{apiServer}}"
  OVN_KUBERNETES_NAMESPACE: ovn-kubernetes
  OVN_HOST_NETWORK_NAMESPACE: openshift-host-network
  OVN_NET_CIDR: "{{clusterNetworks}}"
  OVN_SVC_CIDR: "{{serviceNetworks}}"
  OVN_MTU: "{{mtu}}"
  OVN_ENCAP_PORT: "{{genevePort}}"
  OVN_V4_JOIN_SUBNET: "{{joinSubnet}}"
  OVN_V4_MASQUERADE_SUBNET: "{{masqueradeSubnet}}"
  OVN_GATEWAY_MODE: "{{gatewayMode}}"
  # The script gives the MTU to the nodes alone and the masquerade range to the master alone; both need both.
  OVN_GATEWAY_OPTS: "--mtu={{mtu}} --gateway-v4-masquerade-subnet={{masqueradeSubnet}} --gateway-interface={{gatewayBridge}}"
  OVN_SSL_ENABLE: "yes"
  OVN_EGRESSIP_ENABLE: "true"
  OVN_EGRESSIP_HEALTHCHECK_PORT: "9107"
  OVN_EGRESSFIREWALL_ENABLE: "true"
  OVN_MULTICAST_ENABLE: "true"
  OVN_ENABLE_OVNKUBE_IDENTITY: "false"
  OVN_UNPRIVILEGED_MODE: "no"
  # For start-node.sh.
  GATEWAY_BRIDGE: "{{gatewayBridge}}"
  GATEWAY_INTERFACE: "{{gatewayInterface}}"
  FLOATING_ADDRESSES: "{{floatingAddresses}}"
---
apiVersion: v1
kind: ConfigMap
metadata: { name: ovn-node-start, namespace: ovn-kubernetes }
data: "{{startScripts}}"
---
# The southbound container writes this Service's Endpoints; the other pods find both databases there.
apiVersion: v1
kind: Service
metadata: { name: ovnkube-db, namespace: ovn-kubernetes }
spec:
  clusterIP: None
  ports:
    - { name: north, port: 6641 }
    - { name: south, port: 6642 }
