# For a Prometheus in a namespace with the label postern-monitors=true, which may list the Pods of these two.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: postern
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [postern, postern-supervisors]}
        selectors:  # Without this it would hold every sandbox's Pod.
          - {role: pod, label: "postern-role in (proxy, supervisor)"}
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: admin, action: keep}
      - {source_labels: [__meta_kubernetes_pod_name], target_label: instance}
