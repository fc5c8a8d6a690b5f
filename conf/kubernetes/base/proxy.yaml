# Its name has no hash, so an edit reaches the running proxies, which reload it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: postern-allowlist
  namespace: postern
data:
  allowlist.txt: |
    # What every client may reach, one rule a line. A run's grant adds to it.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: postern-proxy
  namespace: postern
spec:
  replicas: 1
  selector: {matchLabels: {postern-role: proxy}}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {postern-role: proxy}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      terminationGracePeriodSeconds: 50  # The pause below, and 25 s to drain.
      containers:
        - name: proxy
          image: localhost/postern:0.1.0
          args: [proxy, "--listen=:3128", "--admin=:9090", --allowlist=/etc/postern/lists/allowlist.txt]
          ports:
            - {name: proxy, containerPort: 3128}
            - {name: admin, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: {port: admin}
            periodSeconds: 20
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 20}  # For every node to stop sending new connections. A busy one takes over five.
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: lists, mountPath: /etc/postern/lists, readOnly: true}
      volumes:
        - {name: lists, configMap: {name: postern-allowlist}}
---
apiVersion: v1
kind: Service
metadata:
  name: postern-proxy
  namespace: postern
spec:
  selector: {postern-role: proxy}
  ports:
    - {name: proxy, port: 3128, targetPort: proxy}
