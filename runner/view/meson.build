# The files that a sandbox sees: its root, /etc, the shares and their guards.
runner_sources += files('covers.cpp', 'etc.cpp', 'etc_cache.cpp', 'git_settings.cpp', 'guards.cpp', 'mounts.cpp', 'named_guards.cpp',
  'packaged_settings.cpp', 'repository.cpp', 'shared_copies.cpp', 'shares.cpp', 'stage.cpp', 'tree_walk.cpp', 'trust.cpp',
  'view.cpp', 'worktrees.cpp')
