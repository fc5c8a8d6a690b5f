# The worker with a network for proxy-only runs. Its links and firewall are in namespaces of its own, so it needs no
# NET_ADMIN: the privilege that it gains is to send at all.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../base
patches:
  - target: {kind: NetworkPolicy, name: worker}
    patch: |
      - op: add
        path: /spec/egress
        value:
          - ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
          - to:
              - ipBlock:
                  cidr: 0.0.0.0/0
                  except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
              - ipBlock: {cidr: "2000::/3"}
            ports: [{protocol: TCP}]
  - target: {kind: ConfigMap, name: postern-ceiling}
    patch: |
      - op: replace
        path: /data/ceiling.txt
        value: |
          # The most that a run may ask for. Narrow it.
          *
