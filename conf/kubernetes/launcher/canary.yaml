# A listener that is open to everyone and leads nowhere. A run starts only once its Pod has failed to reach it, which
# then can be due only to that Pod's own policy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: canary-accepts-everyone
  namespace: postern
spec:
  podSelector: {matchLabels: {postern-role: canary}}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {protocol: TCP, port: 8081}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: postern-canary
  namespace: postern
spec:
  replicas: 1
  selector: {matchLabels: {postern-role: canary}}
  template:
    metadata:
      labels: {postern-role: canary}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: canary
          image: localhost/postern:0.1.0
          args: [router, "--listen=:8081"]  # With no supervisor and no route.
          ports:
            - {name: http, containerPort: 8081}
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 1
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {cpu: 500m, memory: 128Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
