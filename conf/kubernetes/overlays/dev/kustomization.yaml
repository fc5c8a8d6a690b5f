# One replica, and only the SSRF floor: listed hosts may be private.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
sortOptions:
  order: fifo
resources:
  - ../../base
patches:
  - target: {kind: Deployment, name: postern-proxy}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --allow-private=all}
