# The worker API with --runtime kubernetes, without privilege: see docs/cluster.md. It is NO_GO until its gate is passed.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
sortOptions:
  order: fifo
resources:
  - access.yaml
  - supervisors.yaml
