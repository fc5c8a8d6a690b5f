# The path of a request, however it arrived: decide, resolve, vet, dial and relay.
proxy_sources += files('descriptor_budget.cpp', 'dial.cpp', 'engine.cpp', 'forward.cpp', 'inspect.cpp',
  'inspected_request.cpp', 'inspector.cpp', 'origins.cpp', 'pool.cpp', 'request.cpp', 'server_name.cpp', 'session.cpp', 'upstream.cpp')
