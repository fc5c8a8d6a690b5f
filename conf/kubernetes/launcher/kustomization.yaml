# What `--runtime kubernetes` needs beside the base. Add it to an overlay's components, and make the ConfigMap:
#
#   postern grant keygen grant.key
#   kubectl -n postern create configmap postern-grant-key --from-file=grant.key.pub
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - canary.yaml
patches:
  - target: {kind: Deployment, name: postern-proxy}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/args/-
        value: --grant-key=/etc/postern/keys/grant.key.pub
      - op: add
        path: /spec/template/spec/containers/0/volumeMounts/-
        value: {name: keys, mountPath: /etc/postern/keys, readOnly: true}
      - op: add
        path: /spec/template/spec/volumes/-
        value: {name: keys, configMap: {name: postern-grant-key}}
