# The command line.
cli_sources = []
version_define = '-DPOSTERN_VERSION="@0@"'.format(meson.project_version())
subdir('options')
subdir('project')
subdir('live')
subdir('run')
subdir('mcp')
subdir('report')
subdir('commands')

# Without the flags for its shared library, toml++ is all in its headers.
toml = dependency('tomlplusplus')
if is_static
  toml = toml.partial_dependency(includes: true)
endif

cli = declare_dependency(
  link_with: static_library('cli', cli_sources, override_options: in_batches,
    cpp_args: batch_flags + version_define, cpp_pch: '../precompiled/json.h',
    dependencies: [selftest, json, re2, dependency('CLI11'), toml, dependency('zlib', static: is_static)]),
  dependencies: selftest)
