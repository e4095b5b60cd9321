# What the scripts share: installing the Debian or Ubuntu packages that are missing, and building.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
missing=()

has() { command -v "$1" >/dev/null; }

fail() {
  echo "error: $*" >&2
  exit 1
}

# Each `need_` takes a thing and the package that brings it, and notes the package if the thing is absent.
need_command() { has "$1" || missing+=("$2"); }
need_file() { [[ -e $1 ]] || missing+=("$2"); }
need_header() { "${CXX:-c++}" -x c++ -E -include "$1" /dev/null &>/dev/null || missing+=("$2"); }

need_library_dependencies() {
  need_command "${CXX:-c++}" g++
  need_command cmake cmake
  has ninja || need_command make make
  need_header fmt/format.h libfmt-dev
  need_header xxhash.h libxxhash-dev
  need_header nlohmann/json.hpp nlohmann-json3-dev
  need_header zlib.h zlib1g-dev
}

need_mpi() {
  need_command mpirun openmpi-bin
  need_command mpicc openmpi-bin
  mpicc -E -include mpi.h -x c /dev/null &>/dev/null || missing+=(libopenmpi-dev)
}

need_serving() {
  need_command pkg-config pkg-config
  need_header httplib.h libcpp-httplib-dev
  need_header grpcpp/support/config.h libgrpc++-dev
}

apt_get() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@")
  ((EUID == 0)) || command=(sudo "${command[@]}")
  "${command[@]}" >&2
}

install_missing() {
  ((${#missing[@]} > 0)) || return 0
  has apt-get || fail "install what Debian calls ${missing[*]}, then run this again"
  ((EUID == 0)) || has sudo || fail "as root, run: apt-get update && apt-get install ${missing[*]}"
  echo "Installing ${missing[*]}" >&2
  local install=(install --yes --no-install-recommends "${missing[@]}")
  if ! apt_get "${install[@]}"; then
    echo "Updating the package lists, and trying again" >&2
    # One unreachable source fails the update, though the others may be enough.
    apt_get update || true
    apt_get "${install[@]}" || fail "could not install ${missing[*]}"
  fi
  missing=()
}

# conda_create FOLDER PACKAGE...    from conda-forge. Fails if there is no tool for that.
conda_create() {
  local tool
  for tool in micromamba mamba conda; do
    has $tool || continue
    $tool create --yes --quiet --prefix "$1" --override-channels --channel conda-forge "${@:2}" >&2 && return
  done
  return 1
}

# build FOLDER TARGET [CMAKE OPTION]...
build() {
  local folder=$1 target=$2
  shift 2
  # CMake reads these only for a new folder, so an existing one keeps its tools.
  if has ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  if has ccache; then export CMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER:-ccache}; fi
  cmake -S "$root" -B "$folder" --log-level=WARNING "$@"
  # With relative paths, a clone in another folder hits the same cache entries.
  CCACHE_BASEDIR=$root cmake --build "$folder" --target "$target" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
}
