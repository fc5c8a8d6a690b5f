apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postern
  namespace: postern-supervisors
spec:
  replicas: 2
  serviceName: workers
  podManagementPolicy: Parallel
  selector: {matchLabels: {postern-role: supervisor}}
  template:
    metadata:
      labels: {postern-role: supervisor}
    spec:
      serviceAccountName: postern-supervisor
      automountServiceAccountToken: false  # Only the supervisor's container gets it.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 360  # For the workspaces of its runs to be copied back.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: supervisor
          image: localhost/postern:0.1.0
          args: [supervisor, --runtime=kubernetes, --config=/etc/postern/settings/supervisor.toml,
            --ceiling=/etc/postern/settings/ceiling.txt, --signing-key=/etc/postern/key/grant.key]
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: state, mountPath: /var/lib/postern}
            - {name: socket, mountPath: /run/postern}
            - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            - {name: settings, mountPath: /etc/postern/settings, readOnly: true}
            - {name: key, mountPath: /etc/postern/key, readOnly: true}
            - {name: decision, mountPath: /etc/postern/gate, readOnly: true}
            - {name: approvers, mountPath: /etc/postern/gate/approvers, readOnly: true}
            - {name: signatures, mountPath: /etc/postern/gate/signatures, readOnly: true}
            - {name: recorders, mountPath: /etc/postern/gate/recorders, readOnly: true}
            - {name: artifacts, mountPath: /etc/postern/gate/artifacts, readOnly: true}
        - name: worker
          image: localhost/postern:0.1.0
          args: [worker, "--listen=:8443", --tls-cert=/etc/postern/tls/tls.crt, --tls-key=/etc/postern/tls/tls.key,
            "--admin=:9090", "--own-url=https://$(NAME).workers.postern-supervisors.svc:8443",
            "--preview-listen=:8081", "--preview-url=http://$(NAME).workers.postern-supervisors.svc:8081/*/"]
          env:
            - name: NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: SANDBOX_WORKER_TOKEN
              valueFrom: {secretKeyRef: {name: postern-worker-token, key: token}}
          ports:
            - {name: https, containerPort: 8443}
            - {name: admin, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /health, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: socket, mountPath: /run/postern}
            - {name: tls, mountPath: /etc/postern/tls, readOnly: true}
      volumes:
        - {name: socket, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        - name: account
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
        - {name: settings, configMap: {name: postern-settings}}
        - {name: key, secret: {secretName: postern-signing-key}}
        - {name: tls, secret: {secretName: postern-worker-tls}}
        - {name: decision, configMap: {name: postern-gate, optional: true}}
        - {name: approvers, configMap: {name: postern-gate-approvers, optional: true}}
        - {name: signatures, configMap: {name: postern-gate-signatures, optional: true}}
        - {name: recorders, configMap: {name: postern-gate-recorders, optional: true}}
        - {name: artifacts, configMap: {name: postern-gate-artifacts, optional: true}}
  volumeClaimTemplates:  # Named workspaces, and the results of runs.
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
