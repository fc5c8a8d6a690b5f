# What needs no event loop is kept apart from Asio, which is slow to compile.
proxy_logic = static_library('proxy_logic',
  'access.cpp', 'admission.cpp', 'audit.cpp', 'client_hello.cpp', 'list_watcher.cpp', 'log_writer.cpp',
  'metrics.cpp', 'own_addresses.cpp', 'proxy_process.cpp', 'reloader.cpp', 'settings.cpp', 'traffic.cpp',
  'dns/cache.cpp', 'dns/hosts.cpp',
  'http/body.cpp', 'http/head.cpp', 'http/reply.cpp', 'http/request.cpp', 'http/rewrite.cpp',
  'io/asio_library.cpp', 'io/listen.cpp',
  dependencies: [allowlist, boost])

proxy = declare_dependency(
  link_with: static_library('proxy',
    'admin.cpp', 'dial.cpp', 'engine.cpp', 'forward.cpp', 'link_server.cpp', 'pool.cpp', 'serve.cpp',
    'session.cpp', 'standalone.cpp', 'tunnel.cpp', 'upstream.cpp',
    'dns/ares_channel.cpp', 'dns/resolve_once.cpp', 'dns/resolver.cpp',
    'io/asio.cpp', 'io/listener.cpp', 'io/stream.cpp',
    cpp_pch: 'pch/asio_pch.hpp',
    link_with: proxy_logic,
    dependencies: [allowlist, boost, dependency('libcares')]),
  dependencies: allowlist)
