# What all runtimes have in common: a run's network, environment, observation and outcome.
runner_sources += files('environment.cpp', 'init_requests.cpp', 'network.cpp', 'observe.cpp', 'progress.cpp',
  'spares.cpp')
