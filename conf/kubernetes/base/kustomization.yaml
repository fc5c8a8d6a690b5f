apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:  # The policies come before anything that they must hold. The overlays keep this order.
  - namespace.yaml
  - policies.yaml
  - runtime-class.yaml
  - proxy.yaml
  - router.yaml
