proxy = declare_dependency(
  link_with: static_library('proxy',
    'access.cpp', 'admin.cpp', 'admission.cpp', 'audit.cpp', 'budgets.cpp', 'client_hello.cpp', 'dial.cpp', 'engine.cpp',
    'forward.cpp', 'link_server.cpp', 'list_watcher.cpp', 'log_writer.cpp', 'metrics.cpp', 'own_addresses.cpp', 'pool.cpp',
    'processors.cpp', 'proxy.cpp', 'proxy_process.cpp', 'reloader.cpp', 'serve.cpp', 'session.cpp', 'settings.cpp',
    'standalone.cpp', 'traffic.cpp', 'tunnel.cpp', 'upstream.cpp',
    'dns/ares_channel.cpp', 'dns/cache.cpp', 'dns/hosts.cpp', 'dns/resolve_once.cpp', 'dns/resolver.cpp',
    'http/body.cpp', 'http/head.cpp', 'http/reply.cpp', 'http/request.cpp', 'http/rewrite.cpp',
    'io/listen.cpp', 'io/listener.cpp', 'io/loop.cpp', 'io/pipes.cpp', 'io/stream.cpp', 'io/task.cpp',
    dependencies: [allowlist, boost, dependency('libcares')]),
  dependencies: allowlist)
