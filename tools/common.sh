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

need_for_building() {
  local boost=(libboost-dev libboost-json-dev libboost-container-dev)
  # Debian 12's default Boost is too old.
  if grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then
    boost=(libboost1.81-dev libboost-json1.81-dev libboost-container1.81-dev)
  fi
  need g++ meson ninja-build pkg-config=pkg-config "${boost[@]}" libc-ares-dev libre2-dev libidn2-dev libssl-dev \
    libyaml-dev libmnl-dev libnftnl-dev libseccomp-dev libfmt-dev libcli11-dev libtomlplusplus-dev doctest-dev \
    bubblewrap ca-certificates curl
}

# Builds the program, and any further targets, in build/.
build() {
  need_for_building
  [[ -f build/build.ninja ]] || meson setup build >/dev/null || { cat build/meson-logs/meson-log.txt; return 1; }
  flock build ninja -C build postern "$@"  # .ci/run has two of these at once.
}

# build_variant NAME OPTION...: sets up build/NAME, for a sanitizer. Their checks make GCC warn of what is not there.
build_variant() {
  need_for_building
  [[ -f build/$1/build.ninja ]] ||
    meson setup "build/$1" -Doptimization=1 -Dwerror=false -Db_lundef=false "${@:2}" >/dev/null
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

unpack_engines() { unpack build/engines docker.io containerd containernetworking-plugins; }

# Installs conda-forge's packages in build/conda, for programs that Debian lacks.
need_from_conda() {
  local package missing=() verb=install
  for package; do compgen -G "build/conda/conda-meta/$package-[0-9]*" >/dev/null || missing+=("$package"); done
  ((${#missing[@]})) || return 0
  command -v micromamba >/dev/null || { echo "Install micromamba, which fetches: ${missing[*]}" >&2; return 1; }
  echo "Installing ${missing[*]}"
  [[ -d build/conda/conda-meta ]] || verb=create
  micromamba "$verb" --quiet --yes --prefix "$PWD/build/conda" --channel conda-forge --override-channels "${missing[@]}" >/dev/null
}
