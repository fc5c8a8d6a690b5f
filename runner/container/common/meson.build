# What Docker and Kubernetes have in common.
runner_sources += files('container_channel.cpp', 'engine.cpp', 'engine_api.cpp', 'own_program.cpp', 'sandbox.cpp',
  'source_watch.cpp', 'survey.cpp', 'workspace_copy.cpp')
