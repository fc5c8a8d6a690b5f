# capability-shell, which moves a caller's files into and out of a workspace.
# Of libarchive's static library only the tar format is linked, which needs none of the libraries of its other parts.
archive_libraries = [
  compiler.find_library('archive', static: true, has_headers: 'archive.h', required: false),
  compiler.find_library('z', static: true, has_headers: 'zlib.h', required: false),
]
shell_linkage = anywhere
# Fedora and Arch have no static libarchive. A sandbox on the host finds the shared one in /usr.
if not (archive_libraries[0].found() and archive_libraries[1].found())
  message('Without a static libarchive and zlib, the worker cannot move files in runs in an image.')
  archive_libraries = [dependency('libarchive'), dependency('zlib')]
  shell_linkage = inside
endif
capability_shell = executable('capability-shell', 'any_file.cpp', 'download.cpp', 'file_entry.cpp', 'gunzip.cpp',
  'main.cpp', 'space.cpp', 'tar_reader.cpp', 'unpack.cpp', 'upload.cpp', 'walk.cpp', 'watch.cpp',
  cpp_pch: '../../../tools/precompiled/bare.h', dependencies: archive_libraries, kwargs: shell_linkage)
