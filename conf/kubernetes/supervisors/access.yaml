apiVersion: v1
kind: Namespace
metadata:
  name: postern-supervisors
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: supervisors
  namespace: postern-supervisors
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {postern-callers: "true"}}
      ports:
        - {protocol: TCP, port: 8443}
        - {protocol: TCP, port: 8081}
    - from:
        - namespaceSelector: {matchLabels: {postern-monitors: "true"}}
      ports:
        - {protocol: TCP, port: 9090}
  egress:
    - ports:  # The API server, whose address a policy cannot name. Add yours as an ipBlock.
        - {protocol: TCP, port: 443}
        - {protocol: TCP, port: 6443}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: postern-supervisor
  namespace: postern-supervisors
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: postern-supervisor
  namespace: postern
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: postern-launcher}
subjects:
  - {kind: ServiceAccount, name: postern-supervisor, namespace: postern-supervisors}
---
# Any worker that says GO.
apiVersion: v1
kind: Service
metadata:
  name: postern
  namespace: postern-supervisors
spec:
  selector: {postern-role: supervisor}
  ports:
    - {name: https, port: 8443, targetPort: https}
---
# Each by its own name, even at NO_GO, so that its sessions can still be ended and its results read.
apiVersion: v1
kind: Service
metadata:
  name: workers
  namespace: postern-supervisors
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {postern-role: supervisor}
