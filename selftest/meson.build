selftest_sources = []
subdir('testnet')
subdir('probe')
subdir('smoke')
subdir('doctor')

selftest = declare_dependency(
  link_with: static_library('selftest', selftest_sources, cpp_pch: '../tools/precompiled/json.h',
    dependencies: [service, crypto, ssl, json], override_options: in_batches, cpp_args: batch_flags),
  dependencies: service)
