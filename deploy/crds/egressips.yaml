# The fields that ovn-kubernetes 1.0 reads. It writes the status with the object, so there is no status subresource.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: egressips.k8s.ovn.org
spec:
  group: k8s.ovn.org
  scope: Cluster
  names: { kind: EgressIP, listKind: EgressIPList, plural: egressips, singular: egressip, shortNames: [eip] }
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Wanted, type: string, jsonPath: ".spec.egressIPs[*]" }
        - { name: Assigned, type: string, jsonPath: ".status.items[*].egressIP" }
        - { name: Node, type: string, jsonPath: ".status.items[*].node" }
      schema:
        openAPIV3Schema:
          description: Source addresses for the traffic that the selected pods send out of the cluster.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [egressIPs, namespaceSelector]
              properties:
                egressIPs: { type: array, items: { type: string } }
                namespaceSelector: &selector
                  type: object
                  properties:
                    matchLabels: { type: object, additionalProperties: { type: string } }
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: { type: string }
                          operator: { type: string }
                          values: { type: array, items: { type: string } }
                podSelector: *selector
            status:
              type: object
              required: [items]
              properties:
                items:
                  description: The node that hosts each address now.
                  type: array
                  items:
                    type: object
                    required: [egressIP, node]
                    properties:
                      egressIP: { type: string }
                      node: { type: string }
