# Whoever may create Pods here chooses their labels, and so their network. Keep nothing else in this namespace.
# A launcher that is itself a Pod runs elsewhere, since no Pod here may reach the API: add its account to the binding.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: postern-launcher
  namespace: postern
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: postern-launcher
  namespace: postern
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, list, watch, delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}  # One request, which newer servers check as both.
  - {apiGroups: [""], resources: [services], resourceNames: [postern-proxy], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch, list, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: postern-launcher
  namespace: postern
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: postern-launcher}
subjects:
  - {kind: ServiceAccount, name: postern-launcher, namespace: postern}
