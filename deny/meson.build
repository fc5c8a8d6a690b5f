deny = declare_dependency(
  link_with: static_library('deny', 'address.cpp', 'cidr.cpp', 'reason.cpp', 'socket_address.cpp', 'tiers.cpp',
    dependencies: base),
  dependencies: base)
