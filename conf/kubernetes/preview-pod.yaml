# A preview that you deploy yourself, for the cluster's router. Set the image, the proxy's address (the clusterIP of the
# Service postern-proxy) and the hostname, which is the preview's secret name: `openssl rand -hex 16`.
apiVersion: v1
kind: Pod
metadata:
  name: preview
  namespace: postern
  labels:
    postern-role: preview
spec:
  hostname: set-a-random-name
  subdomain: previews
  runtimeClassName: gvisor
  restartPolicy: Never
  activeDeadlineSeconds: 28800
  automountServiceAccountToken: false
  enableServiceLinks: false
  dnsPolicy: None
  dnsConfig:
    nameservers: [127.0.0.1]
  securityContext:
    runAsNonRoot: true
    runAsUser: 65520
    runAsGroup: 65520
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: workload
      image: localhost/workload
      env:
        - {name: PORT, value: "8080"}
        - {name: http_proxy, value: "http://PROXY_ADDRESS:3128"}
        - {name: https_proxy, value: $(http_proxy)}
        - {name: HTTP_PROXY, value: $(http_proxy)}
        - {name: HTTPS_PROXY, value: $(http_proxy)}
      ports:
        - {name: http, containerPort: 8080}
      securityContext:
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {cpu: "1", memory: 1Gi, ephemeral-storage: 64Mi}
      volumeMounts:
        - {name: tmp, mountPath: /tmp}
  volumes:
    - {name: tmp, emptyDir: {medium: Memory, sizeLimit: 512Mi}}
