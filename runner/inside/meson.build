# The programs that run inside sandboxes. They are built into postern.
inside = {'include_directories': root, 'cpp_args': ['-fno-sanitize=all'],
  'link_args': ['-s', '-Wl,--as-needed', '-fno-sanitize=all'],
  'override_options': ['b_sanitize=none', 'b_coverage=false'] + light_optimization}
subdir('protocol')
inside += {'link_with': static_library('inside_core', base_core, protocol_sources, 'shell/paths.cpp', 'shell/store.cpp',
  cpp_pch: '../../tools/precompiled/bare.h', include_directories: root, dependencies: boost,
  cpp_args: inside['cpp_args'], override_options: inside['override_options'])}
# A static program runs in any image.
anywhere = inside + {'cpp_args': inside['cpp_args'] + ['-fPIE'], 'link_args': inside['link_args'] + [static_linkage],
  'override_options': inside['override_options'] + ['b_pie=false']}

subdir('init')
subdir('shell')
subdir('browser')
subdir('gvisor')
