# The smoke test: checks against real sandboxes.
selftest_sources += files('cluster_egress.cpp', 'container_files.cpp', 'container_resources.cpp', 'egress.cpp', 'files.cpp',
  'harness.cpp', 'inspection.cpp', 'planted.cpp', 'preview.cpp', 'processes.cpp', 'resources.cpp', 'results.cpp',
  'transparent.cpp', 'trial.cpp', 'worker.cpp', 'worker_client.cpp', 'worker_sessions.cpp', 'worker_setup.cpp')
