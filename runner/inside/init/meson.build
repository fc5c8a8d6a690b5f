# sandbox-init, which is process 1 of every sandbox and starts the others.
init_sources = files('caller.cpp', 'chmod_broker.cpp', 'confine.cpp', 'connect.cpp', 'contained.cpp', 'diversion.cpp',
  'host_ports.cpp', 'landlock.cpp', 'loopback.cpp', 'main.cpp', 'open_broker.cpp', 'process.cpp', 'process_streams.cpp',
  'process_tree.cpp', 'rename_broker.cpp', 'supervise.cpp', 'suspension.cpp', 'terminal_signals.cpp')
init_shared = files('copied_workspace.cpp', 'listeners.cpp', 'streams.cpp')  # The launcher or its tests use these too.
runner_sources += init_shared
sandbox_init = executable('sandbox-init', init_sources, init_shared, dependencies: boost,
  cpp_pch: '../../../tools/precompiled/bare.h', kwargs: anywhere)
