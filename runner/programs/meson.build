# The programs and files that a run depends on: those that are built into postern, and those of the host.
seccomp_programs = custom_target(input: conf_folder / 'seccomp.policy', output: ['allow.bpf', 'deny.bpf'],
  command: [compile_seccomp, '@INPUT@', '@OUTPUT@'])

# Hashing it at each start would take a millisecond.
init_checksum = custom_target(input: sandbox_init, output: 'init.sha256', command: ['sha256sum', '@INPUT@'], capture: true)

embedded_conf = {
  'SECCOMP_POLICY_PATH': conf_folder / 'seccomp.policy',
  'POD_TEMPLATE_PATH': conf_folder / 'kubernetes/run-pod.yaml',
  'OPENAPI_PATH': conf_folder / 'openapi.json',
  'RESULT_SCHEMA_PATH': conf_folder / 'schemas/result.schema.json',
}
embedded_built = {
  'SANDBOX_INIT_PATH': sandbox_init,
  'INIT_CHECKSUM_PATH': init_checksum,
  'CAPABILITY_SHELL_PATH': capability_shell,
  'BROWSER_ADAPTER_PATH': browser_adapter,
  'GVISOR_SHIM_PATH': gvisor_shim,
  'SECCOMP_ALLOW_PATH': seccomp_programs[0],
  'SECCOMP_DENY_PATH': seccomp_programs[1],
}
paths = configuration_data()
conf_files = []
foreach name, path : embedded_conf
  paths.set_quoted(name, path)
  conf_files += files(path)
endforeach
foreach name, built : embedded_built
  paths.set_quoted(name, built.full_path())
endforeach
# The compiler does not know that it reads these files. This copy is renewed when one changes.
embedded_paths = custom_target(input: configure_file(output: 'path_table.h', configuration: paths),
  output: 'embedded_paths.inc', command: ['cp', '@INPUT@', '@OUTPUT@'],
  depends: [sandbox_init, init_checksum, capability_shell, browser_adapter, gvisor_shim, seccomp_programs],
  depend_files: conf_files)

# A library of its own, or else a change to one of those programs would compile all of the runner again.
embedded = static_library('embedded', 'embedded.cpp', embedded_paths, dependencies: base, override_options: light_optimization)
runner_sources += files('host.cpp')
