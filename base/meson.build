# These need nothing but the C and C++ libraries, so the programs inside sandboxes can link them statically.
base_core = files('channel.cpp', 'claim.cpp', 'end_mark.cpp', 'error.cpp', 'error_code.cpp', 'message.cpp', 'fd.cpp', 'file.cpp', 'landlock.cpp', 'privilege.cpp',
  'process.cpp', 'relay.cpp', 'tcp.cpp', 'text.cpp')
base_json = files('json.cpp')
base_sources = files('folder_listings.cpp', 'hash.cpp', 'helper.cpp', 'helper_spawner.cpp', 'threads.cpp', 'units.cpp', 'watch.cpp')

base = declare_dependency(
  link_with: static_library('base', base_core, base_json, base_sources, include_directories: root,
    cpp_pch: '../tools/precompiled/standard.h', dependencies: [fmt, crypto, json]),
  include_directories: root,
  dependencies: [fmt, threads, boost])

compile_seccomp = executable('compile-seccomp', 'compile_seccomp.cpp', dependencies: [base, dependency('libseccomp')])
