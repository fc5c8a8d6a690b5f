# Two replicas or more, with the private tier on in the proxy and again in its policy.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
sortOptions:
  order: fifo
resources:
  - ../../base
  - autoscaler.yaml
  - disruption-budget.yaml
replicas:
  - {name: postern-proxy, count: 2}
  - {name: postern-router, count: 2}
images:
  # Put your registry and the digest of your build here. No image has this one, so nothing starts until you do.
  - name: localhost/postern
    newName: registry.example.com/postern
    digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
patches:
  # The platform supplies it.
  - patch: |
      $patch: delete
      apiVersion: node.k8s.io/v1
      kind: RuntimeClass
      metadata: {name: gvisor}
  - target: {kind: NetworkPolicy, name: proxy}
    patch: |
      - op: replace
        path: /spec/egress/0/to
        value:
          - ipBlock:
              cidr: 0.0.0.0/0
              except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
          - ipBlock: {cidr: "2000::/3"}
  - target: {kind: Deployment, name: postern-proxy}
    patch: |
      - op: add
        path: /spec/template/spec/topologySpreadConstraints
        value:
          - maxSkew: 1
            topologyKey: kubernetes.io/hostname
            whenUnsatisfiable: ScheduleAnyway
            labelSelector: {matchLabels: {postern-role: proxy}}
