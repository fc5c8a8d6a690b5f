# The worker's HTTP API, in front of the supervisor.
service_sources += files('api.cpp', 'attach.cpp', 'call.cpp', 'file_routes.cpp', 'file_transfer.cpp', 'list_routes.cpp',
  'live_run.cpp', 'output_routes.cpp', 'request.cpp', 'result.cpp', 'result_text.cpp', 'run_routes.cpp',
  'run_streams.cpp', 'schema.cpp', 'service_routes.cpp', 'session_routes.cpp', 'supervisor_call.cpp', 'warnings.cpp')
