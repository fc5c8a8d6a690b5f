# The prod overlay and the launcher's component, for Argo CD 2.10 or later. Name your copy of this repository and
# your image, and make the ConfigMap postern-grant-key.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: postern
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/postern.git
    targetRevision: main
    path: conf/kubernetes/overlays/prod
    kustomize:
      components: [../../launcher]
      images:
        - localhost/postern=registry.example.com/postern@sha256:0000000000000000000000000000000000000000000000000000000000000000
  destination:
    server: https://kubernetes.default.svc
    namespace: postern
  ignoreDifferences:  # The autoscaler's.
    - {group: apps, kind: Deployment, name: postern-proxy, jsonPointers: [/spec/replicas]}
  syncPolicy:
    # Nothing is pruned, and there is no finalizer: a Pod whose policy is deleted is open.
    automated: {selfHeal: true, prune: false}
    syncOptions: [RespectIgnoreDifferences=true]
