# shellcheck shell=bash
# Sourced by the other tools, in the checkout's root: installs what they need.
# With SIEVE_NO_SETUP=1 nothing is installed, and python3 is the one on the PATH.

readonly BUILD_PACKAGES=(
  gcc libc6-dev make autoconf automake pkg-config libsqlite3-dev libxxhash-dev opencl-c-headers
  ocl-icd-libopencl1 pocl-opencl-icd libsnappy-dev libzstd-dev liblz4-dev
  libbrotli-dev zlib1g-dev sqlite3 python3
)
# shellcheck disable=SC2034 # the other tools read these
readonly TEST_PACKAGES=(ccache check git locales python3-venv) \
  HOST_PACKAGES=(default-jdk-headless libxerial-sqlite-jdbc-java php-cli php-sqlite3 ruby ruby-sqlite3) \
  LINT_PACKAGES=(check clang-format clang-tidy shellcheck)

# Installs the packages for building and the Debian packages named, or names them on other systems.
need_packages() {
  [ -z "${SIEVE_NO_SETUP:-}" ] || return 0
  local wanted=("${BUILD_PACKAGES[@]}" "$@") missing as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "This needs your system's equivalents of these Debian packages: ${wanted[*]}" >&2
    return 0
  fi
  mapfile -t missing < <(printf '%s\n' "${wanted[@]}" | grep -vxFf <(
    dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p'
  ))
  [ "${#missing[@]}" -gt 0 ] || return 0
  echo "Installing ${missing[*]}" >&2
  [ "$(id -u)" -eq 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs tools/requirements/NAME.txt into .venv, and puts .venv first on the PATH. It is made from
# the system's Python because many others cannot load SQLite extensions.
need_python() {
  [ -z "${SIEVE_NO_SETUP:-}" ] || return 0
  local wanted
  wanted=$(cat tools/requirements/*.txt)
  if [ ! -x .venv/bin/pip ]; then
    need_packages python3-venv
    /usr/bin/python3 -m venv .venv
  fi
  if ! cmp -s <(echo "$wanted") ".venv/$1.installed"; then
    echo "Installing tools/requirements/$1.txt into .venv" >&2
    .venv/bin/pip install --quiet --disable-pip-version-check -r "tools/requirements/$1.txt" >&2
    echo "$wanted" >".venv/$1.installed"
  fi
  PATH=$PWD/.venv/bin:$PATH
}

# Usage: need_conda NAME PACKAGE...   Installs conda-forge's packages into build/conda/NAME.
need_conda() {
  local prefix=$PWD/build/conda/$1
  shift
  [ -z "${SIEVE_NO_SETUP:-}" ] && ! cmp -s <(echo "$*") "$prefix/installed" || return 0
  if ! command -v micromamba >/dev/null; then
    echo "This needs micromamba, to install these packages of conda-forge: $*" >&2
    return 0
  fi
  echo "Installing $* into $prefix" >&2
  micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$prefix" "$@" >&2
  echo "$*" >"$prefix/installed"
}

need_build() {
  [ -n "${SIEVE_NO_SETUP:-}" ] || tools/build --silent >&2
}

# The leak checker can crash on a driver's thread-local storage if it follows __tls_get_addr.
set_sanitizer_options() {
  export ASAN_OPTIONS=use_sigaltstack=0:allocator_may_return_null=1:verify_asan_link_order=0
  ASAN_OPTIONS+=:intercept_tls_get_addr=0
  export LSAN_OPTIONS=suppressions=$PWD/tests/support/leaks.supp:print_suppressions=0
  export UBSAN_OPTIONS=print_stacktrace=1
}
