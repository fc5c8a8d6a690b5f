conf_folder = meson.current_source_dir()

# Built into the program, so that it needs no files beside it.
presets = ['anthropic', 'cargo', 'dockerhub', 'github', 'github-read', 'gitlab', 'go', 'huggingface', 'maven',
  'openai', 'pypi']

shared_folder = get_option('datadir') / 'postern'
install_data('allowlist.txt', 'credentials-seccomp.policy', 'openapi.json', 'proxy-seccomp.policy', 'proxy.toml',
  'router-seccomp.policy', 'seccomp.policy', 'supervisor.toml', 'worker.toml', install_dir: shared_folder)
foreach folder : ['apparmor', 'compose', 'kubernetes', 'logrotate', 'monitoring', 'presets', 'schemas']
  install_subdir(folder, install_dir: shared_folder)
endforeach
install_data('systemd/postern-supervisor.service', 'systemd/postern-worker.service', install_dir: get_option('unit_folder'))
install_data('systemd/sysusers.conf', rename: 'postern.conf', install_dir: 'lib/sysusers.d')
install_data('systemd/tmpfiles.conf', rename: 'postern.conf', install_dir: 'lib/tmpfiles.d')
install_data('completion/postern.bash', rename: 'postern', install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('completion/postern.zsh', rename: '_postern', install_dir: get_option('datadir') / 'zsh/site-functions')
install_data('completion/postern.fish', install_dir: get_option('datadir') / 'fish/vendor_completions.d')
