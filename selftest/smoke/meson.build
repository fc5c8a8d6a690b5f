# The smoke test: checks against real sandboxes.
selftest_sources += files('egress.cpp', 'files.cpp', 'harness.cpp', 'inspection.cpp', 'preview.cpp', 'processes.cpp',
  'resources.cpp', 'results.cpp', 'transparent.cpp', 'trial.cpp', 'worker.cpp', 'worker_client.cpp',
  'worker_sessions.cpp', 'worker_setup.cpp')
