# What a run has changed in a layer over a folder, and how that is brought to the folder with care.
runner_sources += files('file_changes.cpp', 'file_writer.cpp', 'git_files.cpp', 'layer.cpp', 'merge.cpp')
