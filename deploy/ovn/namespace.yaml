apiVersion: v1
kind: Namespace
metadata:
  name: ovn-kubernetes
  labels:
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
    # OpenShift admits these pods without its own API server, which needs the pod network.
    openshift.io/run-level: "0"
  annotations:
    openshift.io/node-selector: ""
