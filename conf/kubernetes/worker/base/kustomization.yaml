# The worker API on a node of its own: see docs/node.md. It is NO_GO until its gate is passed, and has no network.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - worker.yaml
images:
  # Put your registry and the digest of your build here. No image has this one, so nothing starts until you do.
  - name: localhost/postern-worker
    newName: registry.example.com/postern-worker
    digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
