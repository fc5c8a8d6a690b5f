service_sources = []
subdir('gate')
subdir('preview')
subdir('protocol')
subdir('supervisor')
subdir('api')
subdir('e2b')
subdir('worker')

service = declare_dependency(
  link_with: static_library('service', service_sources, override_options: light_optimization,
    cpp_pch: '../tools/precompiled/service.h',
    dependencies: [runner, crypto, json, re2]),
  dependencies: runner)
