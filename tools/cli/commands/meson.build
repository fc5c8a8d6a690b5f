# One file for each command, or for a few that belong together.
main_source = files('allocator.cpp', 'main.cpp')
cli_sources += files('allow.cpp', 'check.cpp', 'doctor.cpp', 'door.cpp', 'exec.cpp', 'fence.cpp', 'gate.cpp',
  'grant.cpp', 'helper.cpp', 'probe.cpp', 'project.cpp', 'prove.cpp', 'proxy.cpp', 'ps.cpp', 'review.cpp', 'router.cpp',
  'report.cpp', 'run.cpp', 'smoke.cpp', 'squid_log.cpp', 'supervisor.cpp', 'testnet.cpp', 'verify.cpp', 'watch.cpp', 'worker.cpp')
