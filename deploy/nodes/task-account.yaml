# For a task that waits for the key `go` in its ConfigMap, so that all nodes act at once.
apiVersion: v1
kind: ServiceAccount
metadata: { name: "{{name}}", namespace: kube-system, labels: "{{labels}}" }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: "{{name}}", namespace: kube-system, labels: "{{labels}}" }
rules:
  - { apiGroups: [""], resources: [configmaps], resourceNames: ["{{name}}"], verbs: [get, list, watch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: "{{name}}", namespace: kube-system, labels: "{{labels}}" }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: "{{name}}" }
subjects: [{ kind: ServiceAccount, name: "{{name}}", namespace: kube-system }]
