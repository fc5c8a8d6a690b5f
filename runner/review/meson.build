# Reviews: runs whose changes wait in a copy-on-write layer until they are applied or discarded.
runner_sources += files('apply.cpp', 'git_changes.cpp', 'git_state.cpp', 'git_writer.cpp', 'patch.cpp', 'plan.cpp',
  'review.cpp', 'sandbox_git.cpp')
