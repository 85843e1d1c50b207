# shellcheck shell=bash
# Sourced by the other scripts. `set_up` installs whatever is missing and builds. It writes only to
# stderr, and nothing at all when there is nothing to do.
#
#   CAKE_LLVM     a prefix with LLVM, MLIR, Clang and LLD 22, in place of Debian's packages
#   CAKE_PYTHON   the Python that .venv is made from (default: python3)

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/.venv
build=$root/build
cmake_options=()
llvm=${CAKE_LLVM:-/usr/lib/llvm-22}
export PIP_DISABLE_PIP_VERSION_CHECK=1
# These let checkouts in different folders share objects, the precompiled header's users too.
export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime

say() { echo "cake: $*" >&2; }
die() { say "error: $*"; exit 2; }

# apt_install PACKAGE...: installs those that are missing.
apt_install() {
  local package missing=() installed as_root=()
  command -v dpkg-query >/dev/null ||
    die "needs the equivalents of Debian's $*; install them, and set CAKE_LLVM to LLVM 22's prefix"
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' "$@" 2>/dev/null || true)
  for package; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID)); then
    command -v sudo >/dev/null || die "needs root to run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq || say "apt-get update failed; trying the lists at hand"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" ||
    die "could not install ${missing[*]}"
}

install_toolchain() {
  local tool
  if [[ -z ${CAKE_LLVM:-} ]]; then
    apt_install libmlir-22-dev mlir-22-tools llvm-22-dev llvm-22-tools clang-22 lld-22 \
      libzstd-dev zlib1g-dev
  fi
  [[ -d $llvm/lib/cmake/mlir ]] || die "needs MLIR 22, but $llvm has no lib/cmake/mlir"
  for tool in cmake:cmake ninja:ninja-build ccache:ccache git:git; do
    command -v "${tool%:*}" >/dev/null || apt_install "${tool#*:}"
  done
  # It confines candidates and seals agents. Without it, they say so and their tests skip.
  if [[ -z ${CAKE_LLVM:-} ]] && ! command -v bwrap >/dev/null; then apt_install bubblewrap; fi
}

# can_build_modules PYTHON: whether it is new enough, and has pip's bootstrap and its headers.
can_build_modules() {
  "$1" -c 'import ensurepip, os, sys, sysconfig
sys.exit(sys.version_info < (3, 11) or not os.path.exists(sysconfig.get_path("include") + "/Python.h"))
' 2>/dev/null
}

make_venv() {
  local python=${CAKE_PYTHON:-python3}
  [[ -x $venv/bin/python && $(cat "$venv/.root" 2>/dev/null) == "$root" ]] && return
  if [[ -z ${CAKE_PYTHON:-} ]] && ! can_build_modules "$python"; then
    apt_install python3 python3-dev python3-venv
    python=/usr/bin/python3
  fi
  can_build_modules "$python" || die "needs Python 3.11 or later with venv and headers, but got $python"
  say "making $venv"
  "$python" -m venv --clear "$venv" || die "could not make $venv"
  # Dependency groups need this pip.
  "$venv/bin/python" -m pip install -q 'pip>=25.1' || die "could not update pip"
  echo "$root/python" >"$(site_packages)/cake-checkout.pth"
  cat >"$venv/bin/cake" <<LAUNCHER
#!/bin/sh
exec "$venv/bin/python" -P -m cake "\$@"
LAUNCHER
  chmod +x "$venv/bin/cake"
  echo "$root" >"$venv/.root"
}

site_packages() { echo "$venv"/lib/python3.*/site-packages; }

# install_group NAME: installs one of pyproject.toml's dependency groups, if that file has changed.
install_group() {
  cmp -s "$root/pyproject.toml" "$venv/.group-$1" && return
  say "installing the Python packages of the group '$1'"
  "$venv/bin/python" -m pip install -q --group "$root/pyproject.toml:$1" ||
    die "could not install the Python packages of the group '$1'"
  cp "$root/pyproject.toml" "$venv/.group-$1"
}

has_cuda_13() {
  local ptxas
  for ptxas in ptxas "${CUDA_HOME:-/usr/local/cuda}/bin/ptxas"; do
    [[ $("$ptxas" --version 2>/dev/null) =~ release\ ([0-9]+) ]] &&
      ((BASH_REMATCH[1] >= 13)) && return
  done
  return 1
}

# build_targets TARGET...: in $build, which it first configures with ${cmake_options[@]}.
build_targets() {
  if [[ ! -f $build/build.ninja || ! $build/.configured -nt $venv/.root ]]; then
    say "configuring $build"
    cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING \
      -DCMAKE_C_COMPILER="$llvm/bin/clang" -DCMAKE_CXX_COMPILER="$llvm/bin/clang++" \
      -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DPython_EXECUTABLE="$venv/bin/python" -Upybind11_DIR \
      -DMLIR_DIR="$llvm/lib/cmake/mlir" -DLLVM_DIR="$llvm/lib/cmake/llvm" "${cmake_options[@]}" ||
      die "could not configure the build"
    touch "$build/.configured"
  fi
  [[ $(ninja -C "$build" -n "$@" 2>&1) == *"no work to do"* ]] && return
  say "building; the first build takes some minutes"
  ninja -C "$build" -j "$(nproc)" "$@" || die "the build failed"
}

# set_up "GROUP..." TARGET...
set_up() {
  local tool group groups=$1
  shift
  mkdir -p "$build"
  (
    flock 9
    install_toolchain
    make_venv
    for tool in cake-opt cake-lsp-server; do
      [[ -L $venv/bin/$tool ]] || ln -s "../../build/bin/$tool" "$venv/bin/$tool"
    done
    for group in $groups; do install_group "$group"; done
    has_cuda_13 || install_group cuda
    build_targets "$@"
  ) 9>"$build/.lock" >&2
}
