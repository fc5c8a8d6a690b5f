apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: postern-proxy
  namespace: postern
spec:
  minAvailable: 1
  selector: {matchLabels: {postern-role: proxy}}
