# E2B's protocol, as an adapter over sessions.
service_sources += files('api.cpp', 'connect.cpp', 'files.cpp', 'filesystem.cpp', 'multipart.cpp', 'processes.cpp',
  'requests.cpp', 'sandboxes.cpp')
