# Whoever may create Pods here chooses their labels, and so their network. Keep nothing else in this namespace.
# A launcher that is itself a Pod runs elsewhere, since no Pod here may reach the API: add its account to both bindings.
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: postern-launcher
  namespace: postern
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: postern-launcher}
subjects:
  - {kind: ServiceAccount, name: postern-launcher, namespace: postern}
---
# To learn the address that must be blocked. With --cluster-dns, leave these two out.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: postern-launcher
  namespace: kube-system
rules:
  - {apiGroups: [""], resources: [services], resourceNames: [kube-dns], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: postern-launcher
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: postern-launcher}
subjects:
  - {kind: ServiceAccount, name: postern-launcher, namespace: postern}
