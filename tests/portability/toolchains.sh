# set_up_PART OPTION...: installs that part's toolchain, and sets up the folder `build` in `work`.
# shellcheck shell=bash disable=SC2154  # tests/portability/start sets checkout, work and emulator.

ccache=$(command -v ccache)

# conda-forge has Boost.JSON only as a shared library. Its headers hold its source, which needs no other library.
make_static_boost_json() {
  [[ ! -f $conda/lib/libboost_json.a ]] || return 0
  "${compiler[@]}" -std=c++20 -fPIC -isystem "$conda/include" -x c++ -c "$conda/include/boost/json/src.hpp" -o json.o
  ar rc "$conda/lib/libboost_container.a"
  ar rc "$conda/lib/libboost_json.a" json.o
}

# Optimised as a release is, since GCC finds much of what it warns of only then. The C library is the machine's, as
# conda-forge's is too old. So are libmnl and libnftnl, which it lacks.
set_up_gcc() {
  local conda=$work/conda system=/usr/lib/x86_64-linux-gnu compiler
  compiler=("$conda/bin/x86_64-conda-linux-gnu-g++" --sysroot=/ "-B$system" -idirafter /usr/include/x86_64-linux-gnu)
  need_from_conda_in "$conda" gxx_impl_linux-64 meson libboost-devel fmt c-ares cli11 doctest libarchive libidn2 \
    jemalloc libnghttp2 libseccomp openssl re2 tomlplusplus utfcpp yaml zlib
  make_static_boost_json
  cat >native.ini <<INI
[binaries]
cpp = [$(printf "'%s', " ${ccache:+"$ccache"} "${compiler[@]}")]
pkg-config = '/usr/bin/pkg-config'
[properties]
boost_root = '$conda'
pkg_config_libdir = ['$conda/lib/pkgconfig', '$conda/share/pkgconfig', '$system/pkgconfig']
[built-in options]
cpp_args = ['-isystem', '$conda/include']
cpp_link_args = ['-L$conda/lib', '-Wl,-rpath-link,$conda/lib:$system']
INI
  PATH=$conda/bin:$PATH set_up build "$checkout" --native-file native.ini "$@"
}

# Clang's warnings do not depend on optimisation. It blames us for a deprecated call within GCC 12's stable_sort.
set_up_clang() {
  need clang-22
  CXX="$ccache clang++-22" CXXFLAGS=-Wno-deprecated-declarations set_up build "$checkout" -Doptimization=0 "$@"
}

# compile-seccomp is built for the target and emulated, so that its system calls and constants are the target's.
set_up_aarch64() {
  local version packages sysroot=$work/sysroot
  version=$(/usr/bin/g++ -dumpversion)
  need "g++-$version-aarch64-linux-gnu" qemu-user  # The package without a version would remove gcc-multilib.
  mapfile -t packages < <(libraries)
  # shellcheck disable=SC1091
  unpack_foreign "$sysroot" "$(source /etc/os-release && echo "$VERSION_CODENAME")" arm64 "${packages[@]}"
  [[ -e $sysroot/lib ]] || ln -s usr/lib "$sysroot/lib"
  find "$sysroot" -type l -lname '/*' ! -lname "$sysroot/*" -printf "$sysroot%l\0%p\0" | xargs -0 -r -n 2 ln -sfn
  cat >cross.ini <<INI
[binaries]
cpp = [${ccache:+"'$ccache', "}'aarch64-linux-gnu-g++-$version', '--sysroot=$sysroot']
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
pkgconfig = 'pkg-config'
exe_wrapper = [$(printf "'%s', " "${emulator[@]}")]
[properties]
sys_root = '$sysroot'
pkg_config_libdir = ['$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig', '$sysroot/usr/share/pkgconfig']
boost_includedir = '$sysroot/usr/include'
boost_librarydir = '$sysroot/usr/lib/aarch64-linux-gnu'
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
INI
  set_up build "$checkout" --cross-file cross.ini -Doptimization=0 "$@"
}
