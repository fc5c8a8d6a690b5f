# Alerting rules for Prometheus. With the Prometheus Operator, this is the spec of a PrometheusRule.
groups:
  - name: postern-proxy
    rules:
      - alert: PosternTargetDown
        expr: up{job="postern"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
      - alert: PosternProxyNotReady
        expr: postern_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is not ready. Its /readyz says why."
      - alert: PosternAllowlistBroken
        expr: postern_allowlist_error == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot load its allowlist, and allows nothing. Its log names the line."
      - alert: PosternAuditIncomplete
        expr: postern_audit_failing == 1 or increase(postern_audit_records_lost_total[10m]) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot write its audit log, or has lost records."
      - alert: PosternProxyCannotResolve
        expr: >-
          sum by (instance) (rate(postern_requests_total{reason="dns_timeout"}[5m]))
          / sum by (instance) (rate(postern_requests_total{decision="allow"}[5m])) > 0.25
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The DNS server does not answer {{ $labels.instance }}."
      - alert: PosternProxyNearConnectionLimit
        expr: postern_connections / postern_connection_limit > 0.8
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has few connections left. Add replicas."
      - alert: PosternFloorProbed
        expr: increase(postern_requests_total{reason="ssrf_floor"}[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "A sandbox has asked for a metadata or loopback address, and was refused. The audit log names the run."
  - name: postern-supervisor
    rules:
      - alert: PosternSupervisorDown
        expr: postern_supervisor_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The supervisor of {{ $labels.instance }} does not answer its worker."
      - alert: PosternGateClosed
        expr: postern_supervisor_go == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} says NO_GO. Its /health gives the reasons."
      - alert: PosternRunsFailToStart
        expr: >-
          sum by (instance) (rate(postern_supervisor_runs_total{outcome="failed_to_start"}[5m]))
          / sum by (instance) (rate(postern_supervisor_runs_total[5m])) > 0.1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "More than a tenth of the runs of {{ $labels.instance }} do not start."
      - alert: PosternSlowStarts
        expr: histogram_quantile(0.9, rate(postern_supervisor_start_seconds_bucket[10m])) > 10
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A tenth of the sandboxes of {{ $labels.instance }} take over ten seconds to start. Add spares or nodes."
      - alert: PosternQueueFilling
        expr: postern_supervisor_queued / postern_supervisor_queued_limit > 0.5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The queue for {{ $labels.queue }} of {{ $labels.instance }} is more than half full."
      - alert: PosternNearSessionLimit
        expr: postern_supervisor_sessions / postern_supervisor_sessions_limit > 0.9
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has few sessions left. Add supervisors."
