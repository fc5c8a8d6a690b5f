# A Pod's label postern-role says what it may do. With any other role, or none, it reaches and accepts nothing.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: 00-default-deny
  namespace: postern
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
# No DNS: the cluster's resolver asks outside for any name.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sandboxes-reach-the-proxy
  namespace: postern
spec:
  podSelector:
    matchExpressions:
      - {key: postern-role, operator: In, values: [batch, preview]}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector: {matchLabels: {postern-role: proxy}}
      ports:
        - {protocol: TCP, port: 3128}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: previews-accept-the-router
  namespace: postern
spec:
  podSelector: {matchLabels: {postern-role: preview}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {matchLabels: {postern-role: router}}
      ports:
        - {protocol: TCP, port: 8080}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: proxy
  namespace: postern
spec:
  podSelector: {matchLabels: {postern-role: proxy}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: postern-role, operator: In, values: [batch, preview]}
        - namespaceSelector:
            matchExpressions:
              - {key: kubernetes.io/metadata.name, operator: NotIn, values: [postern]}
          podSelector: {matchLabels: {postern-client: "true"}}
        # Here a role comes first, so that no label gives an offline Pod a network.
        - podSelector:
            matchLabels: {postern-client: "true"}
            matchExpressions:
              - {key: postern-role, operator: DoesNotExist}
      ports:
        - {protocol: TCP, port: 3128}
    - from:
        - namespaceSelector: {matchLabels: {postern-monitors: "true"}}
      ports:
        - {protocol: TCP, port: 9090}
  egress:
    - to:
        - ipBlock: {cidr: 0.0.0.0/0, except: [169.254.0.0/16]}
        - ipBlock: {cidr: "::/0", except: ["fe80::/10"]}
      ports:
        - {protocol: TCP}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: clients-reach-the-proxy
  namespace: postern
spec:
  podSelector:
    matchLabels: {postern-client: "true"}
    matchExpressions:
      - {key: postern-role, operator: DoesNotExist}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector: {matchLabels: {postern-role: proxy}}
      ports:
        - {protocol: TCP, port: 3128}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: router
  namespace: postern
spec:
  podSelector: {matchLabels: {postern-role: router}}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:  # Label your ingress controller's namespace.
        - namespaceSelector: {matchLabels: {postern-visitors: "true"}}
      ports:
        - {protocol: TCP, port: 8081}
  egress:
    - to:
        - podSelector: {matchLabels: {postern-role: preview}}
      ports:
        - {protocol: TCP, port: 8080}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: proxy-and-router-reach-dns
  namespace: postern
spec:
  podSelector:
    matchExpressions:
      - {key: postern-role, operator: In, values: [proxy, router]}
  policyTypes: [Egress]
  egress:
    # The resolver may be no Pod at all: a cache on the node, at any address, or the cloud's own.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
