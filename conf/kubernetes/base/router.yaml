# A preview Pod is found by DNS: its hostname is its name, and its subdomain is this Service. See ../preview-pod.yaml.
apiVersion: v1
kind: Service
metadata:
  name: previews
  namespace: postern
spec:
  clusterIP: None
  selector: {postern-role: preview}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: postern-router
  namespace: postern
spec:
  replicas: 1
  selector: {matchLabels: {postern-role: router}}
  template:
    metadata:
      labels: {postern-role: router}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: router
          image: localhost/postern:0.1.0
          args: [router, "--listen=:8081", "--route=*=*.previews.postern.svc.cluster.local.:8080"]
          ports:
            - {name: http, containerPort: 8081}
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {cpu: "1", memory: 256Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: postern-router
  namespace: postern
spec:
  selector: {postern-role: router}
  ports:
    - {name: http, port: 8081, targetPort: http}
