project('postern', 'cpp',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: [
    'cpp_std=c++20',
    'optimization=2',
    'debug=false',
    'warning_level=3',
    'b_pie=true',
    'unity_size=8',
  ])

compiler = meson.get_compiler('cpp')
add_project_arguments(
  '-Wshadow', '-Wconversion', '-Wno-sign-conversion', '-Wimplicit-fallthrough',
  '-fstack-protector-strong', '-D_GLIBCXX_ASSERTIONS', '-ffunction-sections', '-fdata-sections',
  language: 'cpp')
if get_option('optimization') not in ['0', 'plain']
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'cpp')
endif
if compiler.get_id() == 'gcc'
  # GCC 12 sees overlaps in std::string that are not there.
  add_project_arguments('-Wno-restrict', language: 'cpp')
  # It collects its garbage less often, which takes a little more memory and less time.
  add_project_arguments('--param=ggc-min-heapsize=524288', language: 'cpp')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now', '-Wl,--gc-sections', language: 'cpp')
add_project_link_arguments(compiler.get_supported_link_arguments('-Wl,-z,pack-relative-relocs'), language: 'cpp')

# What a distribution may lack is named now, and not by the linker some minutes into the build.
see_manual = 'See docs/install.md.'
boost = dependency('boost', version: '>= 1.81', required: false)
if not boost.found()
  error('Postern needs Boost 1.81 or later. On Debian 12, that is the package libboost1.81-dev.', see_manual)
endif
if not dependency('boost', version: '>= 1.81', modules: ['json', 'container'], static: true, required: false).found()
  error('Postern needs the static libraries of Boost.JSON and Boost.Container: on Fedora, install boost-static;',
    'on Debian and Ubuntu, libboost-json-dev and libboost-container-dev.', see_manual)
endif
if not compiler.has_header('utf8cpp/utf8.h')
  error('Postern needs utfcpp: on Debian and Ubuntu, install libutfcpp-dev; on Fedora, utf8cpp-devel.', see_manual)
endif
if not compiler.has_header_symbol('sys/mount.h', 'mount_setattr')
  error('Postern needs glibc 2.36 or later.', see_manual)
endif
if not compiler.links('#include <stdexcept>\nint main() { throw std::runtime_error(""); }',
    args: ['-fPIE', '-static-pie', '-fno-sanitize=all'], name: 'a static program')
  error('The programs that run inside sandboxes need the static C and C++ libraries:',
    'on Fedora, install glibc-static and libstdc++-static.', see_manual)
endif
# Such a program crashes at once if the toolchain gives it a run path, as conda-forge's does.
static_linkage = '-static-pie'
if meson.can_run_host_binaries() and compiler.run('int main() {}', args: ['-fPIE', static_linkage, '-fno-sanitize=all'],
    name: 'a static program').returncode() != 0
  warning('The programs inside sandboxes will load at a fixed address, since this toolchain adds a run path.', see_manual)
  static_linkage = '-static'
endif
# Only a warning, since the proxy needs none, and the build may be for another machine.
bubblewrap = find_program('bwrap', required: false, native: true)
if bubblewrap.found() and bubblewrap.version().version_compare('< 0.8')
  warning('Sandboxes need bubblewrap 0.8 or later, and this machine has', bubblewrap.version() + '.', see_manual)
endif

root = include_directories('.')
threads = dependency('threads')
# Loading shared libraries would take a quarter of a cold run, which starts the program twice. Meson takes the shared
# one where there is no other.
is_static = get_option('static_libraries') and get_option('b_sanitize') == 'none'
if is_static
  archives = []
  needs = ['-pie']
  foreach name, symbol : {'libssl': 'SSL_new', 'libcrypto': 'EVP_sha256', 'libidn2': 'idn2_lookup_u8', 'libcares': 'ares_init',
      'libnftnl': 'nftnl_rule_alloc', 'libnghttp2': 'nghttp2_session_del', 'yaml-0.1': 'yaml_parser_load', 'zlib': 'inflate',
      'jemalloc': 'mallctl'}
    archives += dependency(name, static: true)
    needs += '-Wl,--require-defined=' + symbol
  endforeach
  # An archive may need further ones, which its package does not bring along.
  is_static = compiler.links('#include <re2/re2.h>\nint main() { return RE2{"a"}.ok(); }', args: needs + '-fPIE',
    dependencies: archives + dependency('re2', static: true), name: 'a program with static libraries')
endif
fmt = dependency('fmt')
crypto = dependency('libcrypto', version: '>= 3', static: is_static)
ssl = dependency('libssl', static: is_static)
json = dependency('boost', version: '>= 1.81', modules: ['json', 'container'], static: true)
re2 = dependency('re2', include_type: 'system', static: is_static)
# Distributions have no static fmt, but its headers hold all its code. The shared one would load libstdc++.
runtime_linkage = []
fmt_headers = fmt.partial_dependency(compile_args: true, includes: true)
if is_static and fmt.version().version_compare('< 11')
  fmt = declare_dependency(link_with: static_library('fmt', 'base/fmt_library.cpp', dependencies: fmt_headers),
    dependencies: fmt_headers)
  runtime_linkage = ['-static-libstdc++', '-static-libgcc']
endif

# For the code that no request's bytes pass through in bulk. It takes a third off the build.
light_optimization = get_option('optimization') == '2' ? ['optimization=1'] : []
# For libraries of many small files, most of whose time would go to the same headers. Several files are compiled as
# one, so two of them must not define the same private name. GCC takes each of them for a header.
in_batches = light_optimization + ['unity=on']
batch_flags = compiler.get_supported_arguments('-Wno-subobject-linkage')
# For code whose speed does not matter at all. The C library's fortified functions need an optimiser.
no_optimization = {'override_options': ['optimization=0'], 'cpp_args': ['-U_FORTIFY_SOURCE']}

# Each folder is one library, and includes only from those before it. The same holds among the sub-folders of each.
# tools/lint reads that order from the subdir() calls.
subdir('conf')
subdir('base')
subdir('deny')
subdir('allowlist')
subdir('net')
subdir('proxy')
subdir('netns')
subdir('runner')
subdir('service')
subdir('selftest')
subdir('tools')

# Once many connections have come and gone, glibc's allocator hands out blocks that lie far apart, and a request costs
# 6% more. A sanitizer brings an allocator of its own.
allocator = get_option('b_sanitize') == 'none' ? dependency('jemalloc', version: '>= 5.3', static: is_static) : []

postern = executable('postern', main_source,
  cpp_args: version_define,
  dependencies: [cli, allocator],
  link_args: runtime_linkage,
  install: true)

custom_target(output: 'postern.1', command: [find_program('tools/man-page'), postern], capture: true,
  install: true, install_dir: get_option('mandir') / 'man1')
install_subdir('docs', strip_directory: true, install_dir: get_option('datadir') / 'doc/postern')

subdir('tests')
