# What bubblewrap and gVisor have in common.
runner_sources += files('init_sandbox.cpp', 'launcher.cpp', 'resources.cpp', 'runtime.cpp',
  'watchdog.cpp', 'workspace.cpp')
