# What `run` and `serve` do around a sandbox: the terminal, advice and --learn.
cli_sources += files('advice.cpp', 'attest_file.cpp', 'credentials.cpp', 'foreground.cpp', 'host_programs.cpp', 'learn.cpp', 'live_run.cpp', 'options.cpp',
  'own_files.cpp', 'review_text.cpp', 'rule_change.cpp',
  'serve.cpp', 'shared_folders.cpp', 'stdio.cpp')
