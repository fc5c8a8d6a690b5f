conf_folder = meson.current_source_dir()

# Built into the program, so that it needs no files beside it.
presets = ['cargo', 'dockerhub', 'github', 'gitlab', 'go', 'huggingface', 'maven', 'pypi']
