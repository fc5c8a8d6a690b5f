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

refresh_packages() {
  [[ -n ${packages_are_fresh:-} ]] || as_root apt-get update -qq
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
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Builds the program, and any further targets, in build/.
build() {
  local boost=(libboost-dev libboost-json-dev libboost-container-dev)
  # Debian 12's default Boost is too old.
  if grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then
    boost=(libboost1.81-dev libboost-json1.81-dev libboost-container1.81-dev)
  fi
  need g++ meson ninja-build pkg-config=pkg-config "${boost[@]}" libc-ares-dev libre2-dev libidn2-dev libssl-dev \
    libmnl-dev libnftnl-dev libseccomp-dev libfmt-dev libcli11-dev libtomlplusplus-dev doctest-dev \
    bubblewrap ca-certificates curl
  [[ -f build/build.ninja ]] || meson setup build >/dev/null || { cat build/meson-logs/meson-log.txt; return 1; }
  flock build ninja -C build postern "$@"  # .ci/run has two of these at once.
}
