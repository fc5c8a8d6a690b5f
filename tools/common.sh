# Shared by the scripts in this folder. They run from the top of the checkout.
# shellcheck shell=bash

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    echo "This step needs root, and there is no sudo. Run as root: $*" >&2
    return 1
  fi
}

# One at a time, since .ci/run has several scripts going.
apt_get() { as_root flock /var/lib/apt env DEBIAN_FRONTEND=noninteractive apt-get -qq "$@"; }

refresh_packages() {
  [[ -n ${packages_are_fresh:-} ]] || apt_get update
  packages_are_fresh=yes
}

# Installs the Debian packages that are missing. PROGRAM=PACKAGE is satisfied by any such program.
need() {
  local wanted missing=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian; assuming that you have the equivalents of: $*" >&2
    return
  fi
  for wanted; do
    [[ $wanted == *=* ]] && command -v "${wanted%=*}" >/dev/null && continue
    [[ $(dpkg-query -W -f '${db:Status-Status}' "${wanted#*=}" 2>/dev/null) == installed ]] || missing+=("${wanted#*=}")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  refresh_packages
  apt_get install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# Prints Debian's packages of the libraries that the build needs.
libraries() {
  # Debian 12's default Boost is too old.
  if grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then
    printf '%s\n' libboost{,-json,-container}1.81-dev
  else
    printf '%s\n' libboost{,-json,-container}-dev
  fi
  printf '%s\n' lib{archive,c-ares,cli11,fmt,idn2,jemalloc,mnl,nftnl,nghttp2,re2,seccomp,ssl,tomlplusplus,unistring,utfcpp,yaml}-dev zlib1g-dev doctest-dev
}

need_for_building() {
  local packages
  # On such a release, apt would only say that it cannot find Boost.JSON.
  if [[ $(getconf GNU_LIBC_VERSION 2>/dev/null) =~ ^glibc\ 2\.([0-9]+) ]] && ((BASH_REMATCH[1] < 36)); then
    echo "This system is too old: Postern needs Debian 12, Ubuntu 24.04 or the like. See docs/install.md." >&2
    return 1
  fi
  mapfile -t packages < <(libraries)
  need g++ meson ninja-build pkg-config=pkg-config "${packages[@]}" bubblewrap ca-certificates curl
}

# set_up FOLDER OPTION...: `meson setup`, unless that has been done. It is silent unless it fails.
set_up() {
  local said
  [[ -f $1/build.ninja ]] || said=$(meson setup "$@" 2>&1) || { echo "$said" >&2; return 1; }
}

# With POSTERN_WERROR set, as by tools/test, tools/lint and .ci/run, warnings are errors in build/ from then on.
configure() {
  set_up build ${POSTERN_WERROR:+-Dwerror=true} || return
  if [[ -n ${POSTERN_WERROR:-} ]] && ! grep -q ' -Werror ' build/build.ninja; then
    echo "Warnings are now errors in build/, so all of it is compiled again." >&2
    flock build meson configure build -Dwerror=true >/dev/null
  fi
}

# Builds the program, and any further targets, in build/.
build() {
  need_for_building
  configure || return
  flock build ninja -C build postern "$@"  # .ci/run has two of these at once.
}

# build_variant NAME OPTION...: sets up build/NAME, for a sanitizer. Their checks make GCC warn of what is not there.
build_variant() {
  need_for_building
  set_up "build/$1" -Doptimization=1 -Db_lundef=false "${@:2}"
}

# unpack FOLDER PACKAGE...: Debian's packages, not installed, so that none starts a service.
unpack() {
  local package
  [[ ! -d $1 ]] || return 0
  refresh_packages
  rm -rf "$1.new"
  mkdir -p "$1.new"
  (cd "$1.new" && flock /var/lib/apt apt-get -o APT::Sandbox::User="$(id -un)" download -qq "${@:2}")
  for package in "$1.new"/*.deb; do dpkg-deb -x "$package" "$1.new" && rm "$package"; done
  mv "$1.new" "$1"
}

# unpack_foreign FOLDER RELEASE ARCHITECTURE PACKAGE...: the same for another release or architecture of Debian, with
# all that the packages depend on. Apt keeps its state for this apart, so the machine's own is not changed.
unpack_foreign() {
  local folder=$1 mirror package state
  [[ $(cat "$folder/unpacked" 2>/dev/null) != "${*:2}" ]] || return 0
  echo "Unpacking Debian $2's ${*:4}, for $3"
  refresh_packages
  # shellcheck disable=SC2016  # Apt expands it.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  [[ -n $mirror ]] || { echo "This needs a mirror of Debian among apt's sources." >&2; return 1; }
  rm -rf "$folder"
  mkdir -p "$folder"/apt/{lists,archives}/partial
  state=$(realpath "$folder/apt")
  touch "$state/status"
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main" >"$state/sources.list"
  local apt=(apt-get -qq -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state"
    -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=- -o APT::Sandbox::User="$(id -un)"
    -o APT::Architecture="$3" -o APT::Architectures="$3")
  "${apt[@]}" update --error-on=any
  "${apt[@]}" install --yes --download-only --no-install-recommends "${@:4}"
  for package in "$state"/archives/*.deb; do dpkg-deb -x "$package" "$folder"; done
  rm -rf "$state"
  echo "${*:2}" >"$folder/unpacked"
}

unpack_engines() { unpack build/engines docker.io containerd containernetworking-plugins; }

# need_from_conda_in FOLDER PACKAGE...: installs conda-forge's packages there.
need_from_conda_in() {
  local package missing=() verb=install
  for package in "${@:2}"; do compgen -G "$1/conda-meta/${package%=*}-[0-9]*" >/dev/null || missing+=("$package"); done
  ((${#missing[@]})) || return 0
  command -v micromamba >/dev/null || { echo "Install micromamba, which fetches: ${missing[*]}" >&2; return 1; }
  echo "Installing ${missing[*]}"
  [[ -d $1/conda-meta ]] || verb=create
  micromamba "$verb" --quiet --yes --prefix "$1" --channel conda-forge --override-channels "${missing[@]}" >/dev/null
}

# For programs that Debian lacks.
need_from_conda() { need_from_conda_in "$PWD/build/conda" "$@"; }
