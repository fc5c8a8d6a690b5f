project('postern', 'cpp',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: [
    'cpp_std=c++20',
    'optimization=2',
    'debug=false',
    'warning_level=3',
    'werror=true',
    'b_pie=true',
  ])

compiler = meson.get_compiler('cpp')
add_project_arguments(
  '-Wshadow', '-Wconversion', '-Wno-sign-conversion', '-Wimplicit-fallthrough',
  '-fstack-protector-strong', '-D_GLIBCXX_ASSERTIONS', '-ffunction-sections', '-fdata-sections',
  language: 'cpp')
if get_option('optimization') not in ['0', 'plain']
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'cpp')
endif
# GCC 12 sees overlaps in std::string that are not there.
if compiler.get_id() == 'gcc'
  add_project_arguments('-Wno-restrict', language: 'cpp')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', '-Wl,--gc-sections', language: 'cpp')

root = include_directories('.')
threads = dependency('threads')
fmt = dependency('fmt')
boost = dependency('boost', version: '>= 1.81')
crypto = dependency('libcrypto', version: '>= 3')

ssl = dependency('libssl')
re2 = dependency('re2', include_type: 'system')

# For the code that no request's bytes pass through in bulk. It takes a third off the build.
light_optimization = get_option('optimization') == '2' ? ['optimization=1'] : []

# Each folder is one library, and uses only those before it.
subdir('conf')
subdir('base')
subdir('deny')
subdir('allowlist')
subdir('sockets')
subdir('proxy')
subdir('netns')
subdir('runner')
subdir('tools')

postern = executable('postern', 'tools/main.cpp',
  cpp_args: '-DPOSTERN_VERSION="@0@"'.format(meson.project_version()),
  dependencies: tools,
  install: true)

custom_target(output: 'postern.1', command: [find_program('tools/man-page'), postern], capture: true,
  install: true, install_dir: get_option('mandir') / 'man1')
install_subdir('docs', strip_directory: true, install_dir: get_option('datadir') / 'doc/postern')

subdir('tests')
