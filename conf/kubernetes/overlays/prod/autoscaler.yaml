# It needs the cluster's metrics server. The proxy's time goes into relaying, so CPU is what runs out first.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: postern-proxy
  namespace: postern
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: postern-proxy}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: AverageValue, averageValue: "1"}  # Half of its limit.
  behavior:
    # A replica that goes cuts the tunnels that outlast its drain.
    scaleDown:
      stabilizationWindowSeconds: 1800
      policies:
        - {type: Pods, value: 1, periodSeconds: 600}
