# Installs and builds what the other scripts need. They source this file.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

build_packages=(
  g++ cmake ninja-build libboost-dev libboost-program-options-dev libflatbuffers-dev
  flatbuffers-compiler libfmt-dev libhwy-dev libprotozero-dev libstb-dev libxxhash-dev
  nlohmann-json3-dev
)
python_packages=(python3 python3-dev python3-venv)
test_packages=(
  abigail-tools ccache clang-19 doctest-dev dpkg-dev file ocl-icd-opencl-dev oclgrind pkgconf
  pocl-opencl-icd xz-utils
)
lint_packages=(clang-format-19 clang-tidy-22)

# Has CMake build the Python module for the environment in use, if any.
python_options=()

say() {
  echo "== $*" >&2
}

# install_packages NAME...: installs those that are missing, saying so first.
install_packages() {
  if ! command -v dpkg-query > /dev/null; then
    say "This is not Debian or Ubuntu; assuming that you have the equivalents of: $*"
    return
  fi
  local name missing=() as_root=()
  for name in "$@"; do
    if [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$name" 2> /dev/null) != installed* ]]; then
      missing+=("$name")
    fi
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  say "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}

# use_environment NAME REQUIREMENTS: puts a virtual environment with those packages first on PATH.
use_environment() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/tenon/$1-venv
  if ! cmp --silent "$2" "$folder/requirements.txt"; then
    install_packages "${python_packages[@]}"
    say "Installing ${2#"$root"/} from PyPI into $folder"
    [[ -x $folder/bin/pip ]] || python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check --requirement "$2" >&2
    cp "$2" "$folder/requirements.txt"
  fi
  export PATH=$folder/bin:$PATH
  python_options=("-DPython_EXECUTABLE=$folder/bin/python")
}

# configure [CMAKE_OPTION]...: prepares the release build, in build/ unless -B names a folder.
configure() {
  install_packages "${build_packages[@]}"
  (cd "$root" && cmake --preset release --log-level=WARNING "${python_options[@]}" "$@" > /dev/null)
}

# build [CMAKE_OPTION]...
build() {
  configure "$@"
  say "Building in $root/build"
  cmake --build "$root/build" --parallel "$(nproc)" >&2
}

use_test_environment() {
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  use_environment test "$root/tests/requirements.txt"
}
