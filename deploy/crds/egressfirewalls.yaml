# The fields that ovn-kubernetes 1.0 reads.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: egressfirewalls.k8s.ovn.org
spec:
  group: k8s.ovn.org
  scope: Namespaced
  names: { kind: EgressFirewall, listKind: EgressFirewallList, plural: egressfirewalls, singular: egressfirewall }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Status, type: string, jsonPath: .status.status }
      schema:
        openAPIV3Schema:
          description: Where the pods of a namespace may connect outside the pod network. The first matching rule decides.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata:
              type: object
              properties:
                name: { type: string, pattern: "^default$" }
            spec:
              type: object
              required: [egress]
              properties:
                egress:
                  type: array
                  items:
                    type: object
                    required: [type, to]
                    properties:
                      type: { type: string, enum: [Allow, Deny] }
                      ports:
                        type: array
                        items:
                          type: object
                          required: [protocol, port]
                          properties:
                            protocol: { type: string, enum: [TCP, UDP, SCTP] }
                            port: { type: integer, format: int32, minimum: 1, maximum: 65535 }
                      to:
                        type: object
                        minProperties: 1
                        maxProperties: 1
                        properties:
                          cidrSelector: { type: string }
                          # No wildcard: 1.0 would take one, and never resolve it.
                          dnsName: { type: string, pattern: '^[-0-9A-Za-z]+(\.[-0-9A-Za-z]+)*\.?$' }
                          nodeSelector:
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
            status:
              type: object
              properties:
                status: { type: string }
                # A set, because each zone applies its own message.
                messages: { type: array, items: { type: string }, x-kubernetes-list-type: set }
