sandbox_init = executable('sandbox-init',
  'init/connect.cpp', 'init/landlock.cpp', 'init/main.cpp', 'init/streams.cpp', base_core,
  include_directories: root,
  link_args: ['-static-pie', '-s'],
  override_options: ['b_sanitize=none', 'b_coverage=false', 'b_pie=false'],
  cpp_args: '-fPIE')

seccomp_policy = conf_folder / 'seccomp.policy'
seccomp_programs = custom_target(input: seccomp_policy, output: ['allow.bpf', 'deny.bpf'],
  command: [executable('compile-seccomp', 'confine/compile_seccomp.cpp', dependencies: [base, dependency('libseccomp')]),
    '@INPUT@', '@OUTPUT@'])

# The compiler does not know that it reads these files. This copy is renewed when one changes.
path_table = configure_file(output: 'path_table.h', configuration: {
  'SANDBOX_INIT_PATH': '"@0@"'.format(sandbox_init.full_path()),
  'SECCOMP_ALLOW_PATH': '"@0@"'.format(seccomp_programs[0].full_path()),
  'SECCOMP_DENY_PATH': '"@0@"'.format(seccomp_programs[1].full_path()),
  'SECCOMP_POLICY_PATH': '"@0@"'.format(seccomp_policy)})
embedded_paths = custom_target(input: path_table, output: 'embedded_paths.inc',
  depends: [sandbox_init, seccomp_programs], command: ['cp', '@INPUT@', '@OUTPUT@'])

json = dependency('boost', version: '>= 1.81', modules: ['json', 'container'], static: true)

runner = declare_dependency(
  link_with: static_library('runner',
    'embedded.cpp', 'environment.cpp', 'facilities.cpp', 'hash.cpp', 'init_sandbox.cpp', 'network.cpp',
    'result.cpp', 'spec.cpp', embedded_paths,
    'bwrap/launcher.cpp',
    'confine/cgroup.cpp', 'confine/cgroup_home.cpp', 'confine/claim.cpp', 'confine/observe.cpp', 'confine/quota.cpp',
    'view/etc.cpp', 'view/guards.cpp', 'view/mounts.cpp', 'view/stage.cpp', 'view/view.cpp',
    dependencies: [proxy, netns, crypto, json]),
  dependencies: [proxy, netns])
