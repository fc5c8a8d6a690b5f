# Built only by tools/test, and without optimisation, which would take longer than it saves.
quick = {'build_by_default': false, 'override_options': ['optimization=0'], 'cpp_args': ['-U_FORTIFY_SOURCE', '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS']}
# Debian 13 has no pkg-config file for it. Clang 22 warns of the __COUNTER__ in its macros.
doctest = get_option('tests') and compiler.has_header('doctest/doctest.h') ? declare_dependency(
  compile_args: compiler.get_supported_arguments('-Wno-c2y-extensions')) : disabler()

support = declare_dependency(
  link_with: static_library('support', 'support/client_hello.cpp', 'support/doctest.cpp', 'support/programs.cpp',
    'support/support.cpp', 'support/wire.cpp',
    dependencies: [cli, json, doctest], kwargs: quick),
  dependencies: [cli, doctest])

fuzz_targets = files('fuzz/inspection_targets.cpp', 'fuzz/message_targets.cpp', 'fuzz/policy_targets.cpp',
  'fuzz/log_targets.cpp', 'fuzz/targets.cpp', 'fuzz/wire_targets.cpp')
# Only clang can link this. tools/test fuzz has a build of its own for it.
executable('fuzzer', 'fuzz/main.cpp', 'support/client_hello.cpp', fuzz_targets, report_sources,
  dependencies: [service, json, dependency('zlib')], link_args: '-fsanitize=fuzzer', build_by_default: false)

unit_suites = {
  'base': ['base', 'message', 'relay'],
  'allowlist': ['grant', 'mistakes', 'policy', 'property', 'request'],
  'net': ['client'],
  'proxy': ['credential', 'proxy', 'stub'],
  'runner': ['container', 'guards', 'runner', 'workspace_copy'],
  'service': ['gate'],
  'tools': ['config', 'report'],
}
unit_sources = []
foreach folder, topics : unit_suites
  foreach topic : topics
    unit_sources += 'unit' / folder / topic + '_test.cpp'
  endforeach
endforeach
unit_tests = executable('unit-tests',
  'unit/main.cpp', unit_sources, fuzz_targets,
  dependencies: [support, json], cpp_pch: '../tools/precompiled/doctest.h', kwargs: quick)
test('unit', unit_tests)

# postern and the unit tests once more, with AddressSanitizer in all that reads bytes from a network. The linker takes the
# rest from the ordinary libraries, so this costs a third of the whole sanitized build that `tools/test sanitize` makes.
# Where a batch of those defines the same function, the first definition stands, which is the sanitized one.
with_asan = {'build_by_default': false, 'override_options': ['optimization=0', 'werror=false'],
  'cpp_args': ['-U_FORTIFY_SOURCE', '-fsanitize=address', '-g1']}
sanitized = static_library('sanitized', base_core, base_sources, deny_sources, allowlist_sources, shipped_presets,
  net_sources, proxy_sources, proxy_light_sources, proxy_seccomp_paths, protocol_sources,
  files('../service/preview/route.cpp', '../service/api/request.cpp', '../service/api/result.cpp',
    '../service/api/result_text.cpp', '../service/api/schema.cpp', '../service/e2b/multipart.cpp',
    '../service/e2b/requests.cpp', '../runner/container/kubernetes/yaml.cpp'),
  cpp_pch: '../tools/precompiled/asio.h', dependencies: [base, asio, re2], kwargs: with_asan)
foreach name, program : {'postern-asan': postern, 'unit-tests-asan': unit_tests}
  executable(name, objects: program.extract_all_objects(recursive: false), link_whole: sanitized,
    link_args: ['-fsanitize=address', '-Wl,--allow-multiple-definition'],
    dependencies: name == 'postern-asan' ? cli : support, build_by_default: false)
endforeach

sealed_suites = {
  'fault': ['apply', 'crash', 'credential', 'fairness', 'features', 'helpers', 'load', 'peers', 'setup', 'shortage', 'state'],
  'project': ['apply', 'ask', 'hide', 'init', 'live', 'polish', 'project', 'review'],
  'proxy': ['check', 'dns', 'forward', 'grant', 'operation', 'pattern', 'reload', 'repair', 'rotation', 'socks', 'speed',
    'report', 'tunnel'],
  'runner': ['egress', 'etc_cache', 'gateway', 'gvisor', 'host_port', 'outcome', 'processes', 'programs', 'repository', 'shares', 'system_calls',
    'smoke', 'terminal', 'toolchains', 'transparent'],
  'service': ['archive_files', 'browser', 'files', 'output', 'pattern', 'preview', 'results', 'runs', 'sessions',
    'upgrade', 'worker'],
}
helpers = {'fault': ['fault/confinement.cpp', 'fault/crowd.cpp', 'fault/injector.cpp', 'project/desk.cpp', 'service/service.cpp'],
  'project': ['project/desk.cpp'], 'service': ['service/service.cpp']}
foreach suite, topics : sealed_suites
  sources = ['support/sealed_main.cpp'] + helpers.get(suite, [])
  foreach topic : topics
    sources += suite / topic + '_test.cpp'
  endforeach
  test(suite, executable(suite + '-tests', sources, dependencies: support,
      cpp_pch: '../tools/precompiled/doctest.h', kwargs: quick),
    env: {'POSTERN': postern.full_path(), 'POSTERN_CONF': conf_folder}, depends: postern, timeout: 600)
endforeach
