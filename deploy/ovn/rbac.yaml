apiVersion: v1
kind: ServiceAccount
metadata: { name: ovnkube-db, namespace: ovn-kubernetes }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: ovnkube-master, namespace: ovn-kubernetes }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: ovnkube-node, namespace: ovn-kubernetes }
---
# ovnkube.sh reads its node's zone label through the status subresource.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: ovnkube-zone }
rules:
  - { apiGroups: [""], resources: [nodes, nodes/status], verbs: [get] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: ovnkube-zone }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ovnkube-zone }
subjects:
  - { kind: ServiceAccount, name: ovnkube-db, namespace: ovn-kubernetes }
  - { kind: ServiceAccount, name: ovnkube-master, namespace: ovn-kubernetes }
  - { kind: ServiceAccount, name: ovnkube-node, namespace: ovn-kubernetes }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: ovnkube-common }
rules:
  - { apiGroups: [""], resources: [namespaces, nodes, pods, services, endpoints], verbs: [get, list, watch] }
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch] }
  - { apiGroups: [k8s.ovn.org], resources: [egressfirewalls, egressips], verbs: [get, list, watch] }
  - { apiGroups: [""], resources: [events], verbs: [create, patch, update] }
  - { apiGroups: [""], resources: [nodes/status], verbs: [patch, update] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: ovnkube-common }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ovnkube-common }
subjects:
  - { kind: ServiceAccount, name: ovnkube-master, namespace: ovn-kubernetes }
  - { kind: ServiceAccount, name: ovnkube-node, namespace: ovn-kubernetes }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: ovnkube-master }
rules:
  - { apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch] }
  - { apiGroups: [""], resources: [pods/status, services/status], verbs: [patch, update] }
  - { apiGroups: [k8s.ovn.org], resources: [egressips, egressfirewalls/status], verbs: [patch, update] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: ovnkube-master }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ovnkube-master }
subjects:
  - { kind: ServiceAccount, name: ovnkube-master, namespace: ovn-kubernetes }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: ovnkube-master, namespace: ovn-kubernetes }
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, create, update] }
  - { apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch, update] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: ovnkube-master, namespace: ovn-kubernetes }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: ovnkube-master }
subjects:
  - { kind: ServiceAccount, name: ovnkube-master, namespace: ovn-kubernetes }
---
# With `patch`, a database that has moved can correct its address.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: ovnkube-db, namespace: ovn-kubernetes }
rules:
  - { apiGroups: [""], resources: [endpoints], verbs: [get, create, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: ovnkube-db, namespace: ovn-kubernetes }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: ovnkube-db }
subjects:
  - { kind: ServiceAccount, name: ovnkube-db, namespace: ovn-kubernetes }
