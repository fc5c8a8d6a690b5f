testnet = declare_dependency(
  link_with: static_library('testnet',
    'testnet/identity.cpp', 'testnet/origin.cpp', 'testnet/testnet.cpp', 'testnet/world.cpp', 'testnet/zone.cpp',
    dependencies: [runner, crypto, dependency('libssl')]),
  dependencies: runner)

tools = declare_dependency(
  link_with: static_library('tools',
    'check.cpp', 'grant.cpp', 'keys.cpp', 'proxy.cpp', 'squid_log.cpp', 'testnet/command.cpp',
    'cli/command.cpp', 'cli/config_file.cpp', 'cli/flags.cpp', 'cli/output_file.cpp', 'cli/shared_options.cpp',
    'doctor/command.cpp', 'doctor/primitives.cpp',
    'probe/files.cpp', 'probe/network.cpp', 'probe/orders.cpp', 'probe/processes.cpp', 'probe/system_calls.cpp',
    'run/advice.cpp', 'run/attend.cpp', 'run/learn.cpp', 'run/options.cpp', 'run/run.cpp', 'run/stdio.cpp',
    'smoke/command.cpp', 'smoke/egress.cpp', 'smoke/files.cpp', 'smoke/harness.cpp', 'smoke/processes.cpp',
    'smoke/resources.cpp', 'smoke/trial.cpp',
    dependencies: [testnet, json, dependency('CLI11'), dependency('tomlplusplus')]),
  dependencies: testnet)
