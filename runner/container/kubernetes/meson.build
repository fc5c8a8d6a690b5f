# Kubernetes.
runner_sources += files('api.cpp', 'door.cpp', 'door_proxy.cpp', 'door_relay.cpp', 'endpoints.cpp', 'fence_check.cpp',
  'kubeconfig.cpp', 'launcher.cpp', 'lease.cpp', 'pod.cpp', 'pod_limits.cpp', 'pod_rules.cpp', 'pod_starter.cpp', 'yaml.cpp')
