# Runs P0 to P4 as a batch Pod. It has no targets until you name them, and you must be entitled to connect to them:
#
#   kubectl -n postern create configmap postern-prove --from-literal=PROXY=ADDRESS:3128 \
#     --from-literal=LISTED=HOST:443 --from-literal=UNLISTED=HOST:443 \
#     --from-literal=DIRECT=ADDRESS:443 --from-literal=METADATA=ADDRESS:80
#   kubectl create -f prove-job.yaml && kubectl -n postern logs -f job/postern-prove
apiVersion: batch/v1
kind: Job
metadata:
  name: postern-prove
  namespace: postern
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 600
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {postern-role: batch}
    spec:
      runtimeClassName: gvisor
      restartPolicy: Never
      dnsPolicy: None
      dnsConfig:
        nameservers: [127.0.0.1]
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: prove
          image: localhost/postern:0.1.0
          args: [prove, --proxy=$(PROXY), --listed=$(LISTED), --unlisted=$(UNLISTED), --direct=$(DIRECT),
                 --metadata=$(METADATA)]
          envFrom:
            - configMapRef: {name: postern-prove}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {cpu: "1", memory: 256Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
