proxy_seccomp_paths = []
foreach name : ['proxy', 'credentials']
  program = custom_target(input: conf_folder / name + '-seccomp.policy', output: name + '.bpf',
    command: [compile_seccomp, '@INPUT@', '@OUTPUT@', '/dev/null'])
  # The compiler does not know that it reads that file. This is renewed when it changes.
  proxy_seccomp_paths += custom_target(input: program, output: name + '_seccomp_path.inc',
    command: ['sh', '-c', 'echo "#define SECCOMP_PATH $0$1$0" >"$2"', '"', '@INPUT@', '@OUTPUT@'])
endforeach

proxy_sources = []
proxy_light_sources = []  # No request's bytes pass through these.
subdir('http')
subdir('policy')
subdir('records')
subdir('dns')
subdir('messages')
subdir('inspection')
subdir('credentials')
subdir('request')
subdir('ingress')
subdir('server')
subdir('control')

proxy_build = {'cpp_pch': '../tools/precompiled/asio.h',
  'dependencies': [allowlist, net, crypto, ssl, re2, dependency('libcares', static: is_static),
    dependency('libnghttp2', version: '>= 1.50', static: is_static), dependency('zlib', static: is_static)]}
proxy = declare_dependency(
  link_with: static_library('proxy_server', proxy_light_sources, proxy_seccomp_paths, override_options: light_optimization,
    link_with: static_library('proxy', proxy_sources, kwargs: proxy_build), kwargs: proxy_build),
  dependencies: [allowlist, net])
