# The privileged process that owns the sandboxes.
service_sources += files('answer.cpp', 'capture.cpp', 'dispatcher.cpp', 'job_digest.cpp', 'job_run.cpp',
  'metrics.cpp', 'notary.cpp', 'output_log.cpp', 'plan.cpp', 'prober.cpp', 'records.cpp', 'run_context.cpp', 'run_inbox.cpp', 'services.cpp',
  'session.cpp', 'session_report.cpp', 'session_run.cpp', 'sessions.cpp', 'slots.cpp',
  'supervisor.cpp', 'workspaces.cpp')
