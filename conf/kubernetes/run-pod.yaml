# The Pod of one run. `postern run --runtime kubernetes` has this built in; --pod-template takes a changed copy.
# It stamps the name, the role, the workload's image, the limits that were asked for and the deadline. The command,
# its variables, the grant and any credential never appear here: they travel over the exec into the door.
apiVersion: v1
kind: Pod
metadata:
  name: postern-run
  namespace: postern
  labels:
    postern-role: batch
spec:
  runtimeClassName: gvisor
  restartPolicy: Never
  activeDeadlineSeconds: 3600  # For a run without --timeout.
  terminationGracePeriodSeconds: 1
  automountServiceAccountToken: false
  enableServiceLinks: false
  hostname: sandbox
  # The cluster's DNS asks outside for any name, which would be a way out. Nothing listens at this address.
  dnsPolicy: None
  dnsConfig:
    nameservers: [127.0.0.1]
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    - name: install
      image: localhost/postern:0.1.0
      args: [door, install]
      securityContext: &ours
        runAsUser: 65532
        runAsGroup: 65532
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      resources: &small
        requests: {cpu: 10m, memory: 16Mi}
        limits: {cpu: "1", memory: 128Mi, ephemeral-storage: 16Mi}
      volumeMounts:
        - {name: sandbox, mountPath: /sandbox}
  containers:
    - name: workload
      image: localhost/workload
      command: [/sandbox/init, --pod]
      workingDir: /workspace
      securityContext:
        runAsUser: 65520
        runAsGroup: 65520
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {cpu: "1", memory: 1Gi, ephemeral-storage: 64Mi}
      volumeMounts:
        - {name: sandbox, mountPath: /sandbox, readOnly: true}
        - {name: workspace, mountPath: /workspace}
        - {name: home, mountPath: /home/sandbox}
        - {name: tmp, mountPath: /tmp}
        - {name: tmp, mountPath: /var/tmp}
        - {name: shm, mountPath: /dev/shm}
    - name: door
      image: localhost/postern:0.1.0
      args: [door, keep]
      securityContext: *ours
      resources: *small
      volumeMounts:
        - {name: sandbox, mountPath: /sandbox}
  # In memory, a full folder refuses the next write. On disk, the Pod would be evicted some time later.
  volumes:
    - {name: sandbox, emptyDir: {sizeLimit: 64Mi}}
    - {name: workspace, emptyDir: {medium: Memory, sizeLimit: 512Mi}}
    - {name: home, emptyDir: {medium: Memory, sizeLimit: 512Mi}}
    - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 512Mi}}
    - {name: shm, emptyDir: {medium: Memory, sizeLimit: 512Mi}}
