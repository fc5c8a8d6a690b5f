runner_sources = []
subdir('spec')
subdir('inside')
subdir('programs')
subdir('view')
subdir('guards')
subdir('limits')
subdir('sandbox')
subdir('host')
subdir('project')
subdir('changes')
subdir('container')
subdir('backend')
subdir('review')
subdir('attest')

runner = declare_dependency(
  link_with: static_library('runner', runner_sources, link_with: embedded, override_options: in_batches,
    cpp_args: batch_flags, cpp_pch: '../tools/precompiled/json.h',
    dependencies: [proxy, netns, crypto, json, re2, dependency('yaml-0.1', static: is_static)]),
  dependencies: [proxy, netns])
