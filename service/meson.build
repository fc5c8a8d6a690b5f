service_sources = []
subdir('gate')
subdir('preview')
subdir('protocol')
subdir('supervisor')
subdir('api')
subdir('e2b')
subdir('worker')

service = declare_dependency(
  link_with: static_library('service', service_sources, override_options: in_batches, cpp_args: batch_flags,
    cpp_pch: '../tools/precompiled/asio_json.h',
    dependencies: [runner, crypto, json, re2]),
  dependencies: runner)
