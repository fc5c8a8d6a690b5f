apiVersion: v1
kind: Namespace
metadata:
  name: postern-worker
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: worker
  namespace: postern-worker
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {postern-callers: "true"}}
      ports:
        - {protocol: TCP, port: 8443}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: postern-ceiling
  namespace: postern-worker
data:
  ceiling.txt: |
    # No run may ask for any host. ../proxy-only changes that.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: postern-worker
  namespace: postern-worker
spec:
  replicas: 1
  strategy: {type: Recreate}  # One supervisor to a workspace root.
  selector: {matchLabels: {postern-role: worker}}
  template:
    metadata:
      labels: {postern-role: worker}
    spec:
      nodeSelector: {postern-worker: "true"}
      tolerations:
        - {key: postern-worker, operator: Exists, effect: NoSchedule}
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: supervisor
          image: localhost/postern-worker
          # It delegates the container's own cgroup to its user, uncovers /proc, without which no sandbox can mount
          # one, and then has what the systemd unit has.
          command: [sh, -ec]
          args:
            - |
              mount -o remount,rw /sys/fs/cgroup
              mount -t proc proc /proc
              chown 65532:65532 /var/lib/postern /run/postern /sys/fs/cgroup /sys/fs/cgroup/cgroup.procs \
                /sys/fs/cgroup/cgroup.subtree_control /sys/fs/cgroup/cgroup.threads
              exec setpriv --reuid 65532 --regid 65532 --clear-groups --bounding-set -all,+sys_admin \
                --inh-caps +sys_admin --ambient-caps +sys_admin \
                postern supervisor --ceiling /etc/postern/ceiling/ceiling.txt --gate /var/lib/postern/gate
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [SYS_ADMIN, CHOWN, SETUID, SETGID, SETPCAP]}
            # Sandboxes have their own, stricter filter. The runtime's forbids building them.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          volumeMounts:
            - {name: workspaces, mountPath: /var/lib/postern}
            - {name: socket, mountPath: /run/postern}
            - {name: tmp, mountPath: /tmp}
            - {name: tmp, mountPath: /var/tmp}
            - {name: ceiling, mountPath: /etc/postern/ceiling, readOnly: true}
        - name: worker
          image: localhost/postern-worker
          args: [worker, "--listen=:8443", --tls-cert=/etc/postern/tls/tls.crt, --tls-key=/etc/postern/tls/tls.key]
          env:
            - name: SANDBOX_WORKER_TOKEN
              valueFrom: {secretKeyRef: {name: postern-worker-token, key: token}}
          ports:
            - {name: https, containerPort: 8443}
          readinessProbe:  # While it says NO_GO, the Service sends it nothing.
            httpGet: {path: /health, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: socket, mountPath: /run/postern}
            - {name: tls, mountPath: /etc/postern/tls, readOnly: true}
      volumes:
        - {name: workspaces, hostPath: {path: /var/lib/postern, type: Directory}}
        - {name: socket, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        - {name: tmp, emptyDir: {sizeLimit: 2Gi}}
        - {name: ceiling, configMap: {name: postern-ceiling}}
        - {name: tls, secret: {secretName: postern-worker-tls}}
---
apiVersion: v1
kind: Service
metadata:
  name: postern-worker
  namespace: postern-worker
spec:
  selector: {postern-role: worker}
  ports:
    - {name: https, port: 8443, targetPort: https}
