mnl = dependency('libmnl')

netns = declare_dependency(
  link_with: static_library('netns', 'gateway.cpp', 'links.cpp', 'namespaces.cpp', 'netlink.cpp', 'ruleset.cpp',
    'nftables.cpp', 'fences.cpp',
    cpp_pch: '../tools/precompiled/standard.h',
    dependencies: [deny, mnl, dependency('libnftnl', static: is_static)]),
  dependencies: [deny, mnl])
