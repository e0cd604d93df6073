# shellcheck shell=bash
# Sourced by the scripts that work in a checkout: finds its tools, builds it, and gets at FUSE.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
unpacked=$checkout/.deps/root # Where install-deps.sh puts packages when it is not root.
venv=${SHARDFS_VENV:-$checkout/.deps/venv}

# shellcheck disable=SC2034 # For those who run tests, which spend some of their time waiting.
test_workers=${SHARDFS_TEST_WORKERS:-$(($(nproc) + 1))}

say() { printf '\n== %s\n' "$*"; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

# start_background LOG COMMAND...: $! is then the job, which has a process group of its own.
start_background() {
  set -m
  "${@:2}" </dev/null >"$1" 2>&1 &
  set +m
}

# finish_background JOB LOG: waits for the job, prints its output, and returns its status.
finish_background() {
  local status=0
  wait "$1" || status=$?
  cat "$2"
  return $status
}

# For a trap: ends the jobs that still run.
stop_background() {
  local job
  for job in $(jobs -pr); do kill -- "-$job" 2>/dev/null || true; done
}

# The system's library folder, such as /usr/lib/x86_64-linux-gnu.
library_folder() { dirname "$(realpath "$(ldd /bin/sh | awk '/libc\.so/ { print $3 }')")"; }

# Installs the named groups of packages, and makes any that were unpacked usable.
need() {
  "$checkout/mount-scripts/install-deps.sh" "$@"
  [[ -d $unpacked && $PATH != *"$unpacked"* ]] || return 0
  local lib include=$unpacked/usr/include
  lib=$unpacked$(library_folder)
  export PATH=$PATH:$unpacked/usr/bin
  # BLAS and the like are otherwise found through links that installation makes.
  export LD_LIBRARY_PATH=$lib:$lib/blas:$lib/lapack:$lib/pulseaudio:$unpacked/usr/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  export LIBRARY_PATH=$lib CMAKE_PREFIX_PATH=$unpacked/usr PKG_CONFIG_PATH=$lib/pkgconfig
  export C_INCLUDE_PATH=$include/${lib##*/}:$include
  # libstdc++ reaches the C headers by #include_next, so they must come last.
  export CXXFLAGS="${CXXFLAGS:-} -idirafter \"$include/${lib##*/}\" -idirafter \"$include\""
  # With its libraries' folder built in, the program runs from any shell.
  export LDFLAGS="${LDFLAGS:-} -Wl,--disable-new-dtags \"-Wl,-rpath,$lib\""
}

# Debian's Python, which sees Debian's modules. Another python3 may come first in PATH.
debian_python() {
  local python=/usr/bin/python3
  [[ -x $python ]] || python=$unpacked$python
  PYTHONPATH=$unpacked/usr/lib/python3/dist-packages "$python" "$@"
}

pip_wheel() { compgen -G '/usr/share/python-wheels/pip-*.whl' || echo "$unpacked"/usr/share/python-wheels/pip-*.whl; }

# Makes the virtual environment if there is none, and installs a requirements file into it. A file
# beside it that ends in -no-deps.txt has packages whose own requirements are not wanted.
need_pypi() {
  say "Installing what $venv lacks of ${1#"$checkout"/}"
  [[ -x $venv/bin/python ]] || debian_python -m venv --without-pip "$venv"
  local install=("$venv/bin/python" "$(pip_wheel)/pip" install --quiet --no-compile) bare=${1%.txt}-no-deps.txt
  "${install[@]}" --requirement "$1" || return
  [[ ! -e $bare ]] || "${install[@]}" --no-deps --requirement "$bare"
}

# from_pypi NAME==VERSION: unpacks it by itself into .deps/NAME-VERSION, and sets `package`.
from_pypi() {
  local wheel=$checkout/.deps/${1/==/-}
  if [[ ! -d $wheel ]]; then
    say "Fetching $1 into $wheel"
    PIP_ROOT_USER_ACTION=ignore debian_python "$(pip_wheel)/pip" install --quiet --no-compile \
      --no-deps --only-binary :all: --upgrade --target "$wheel.new" "$1"
    mv "$wheel.new" "$wheel"
  fi
  package=$wheel/${1%==*}
}

# Exports SHARDFS_ARROW, which configure builds the Arrow module against. Unless it is set already,
# it is the folder of Apache's pyarrow.
need_arrow() {
  [[ -z ${SHARDFS_ARROW:-} ]] || return 0
  local package
  from_pypi "$(<"$checkout/src/arrow_module/requirements.txt")"
  export SHARDFS_ARROW=$package
}

# Exports SHARDFS_NANOBIND, with which configure adds the Python package, for Debian's Python.
need_nanobind() {
  local package
  need python
  from_pypi "$(grep -o 'nanobind==[0-9.]*' "$checkout/pyproject.toml")"
  export SHARDFS_NANOBIND=$package
}

# from_conda FOLDER PACKAGE: installs it from conda-forge in that folder of .deps/.
from_conda() {
  local prefix=$checkout/.deps/$1
  mkdir -p "$checkout/.deps"
  [[ -d $prefix/conda-meta ]] || flock "$checkout/.deps" \
    micromamba create --quiet --yes --prefix "$prefix" --override-channels -c conda-forge "$2"
}

# Exports SHARDFS_MINIO, the S3 server of the tests, which Debian does not have.
need_minio() {
  if [[ ${SHARDFS_MINIO:-} ]] || command -v minio >/dev/null; then return; fi
  if ! command -v micromamba >/dev/null; then
    say "NOT RUN: what needs an S3 server, because neither minio nor micromamba is installed"
    return
  fi
  from_conda minio minio-server
  export SHARDFS_MINIO=$checkout/.deps/minio/bin/minio
}

# Exports SHARDFS_RCLONE, a second S3 server. Debian's rclone is too old to have `serve s3`.
need_rclone() {
  [[ -z ${SHARDFS_RCLONE:-} ]] || return 0
  if ! command -v micromamba >/dev/null; then
    say "NOT RUN: what needs rclone's S3 server, because micromamba is not installed"
    return
  fi
  from_conda rclone rclone
  export SHARDFS_RCLONE=$checkout/.deps/rclone/bin/rclone
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
  local folder=$1 options
  shift
  read -ra options <<<"${SHARDFS_CMAKE_OPTIONS:-}"
  [[ -f $folder/CMakeCache.txt ]] || options+=(-G Ninja)
  if [[ ${SHARDFS_ARROW:-} ]]; then options+=(-DSHARDFS_ARROW="$SHARDFS_ARROW"); fi
  if [[ ${SHARDFS_NANOBIND:-} ]]; then
    options+=(-DSHARDFS_NANOBIND="$SHARDFS_NANOBIND")
    options+=(-DPython_EXECUTABLE="$(debian_python -c 'import sys; print(sys.executable)')")
  fi
  if command -v ccache >/dev/null; then options+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache); fi
  cmake -S "$checkout" -B "$folder" --log-level=WARNING "${options[@]}" "$@"
}

# build FOLDER [TARGET...]
build() {
  local folder=$1
  shift
  # Relative paths let ccache share its work between checkouts.
  CCACHE_BASEDIR=$checkout cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    ${1:+--target "$@"}
}

has_mount_right() { [[ $EUID == 0 || -u $(command -v fusermount3) ]]; }

# Prints why nothing can be mounted here, and what to do. Prints nothing if mounts can work.
fuse_obstacle() {
  if [[ ! -c /dev/fuse ]]; then
    echo "there is no /dev/fuse: run 'modprobe fuse', or start the container with" \
      "'--device /dev/fuse --cap-add SYS_ADMIN'"
  elif ! (: <>/dev/fuse) 2>/dev/null; then
    echo "this user may not open /dev/fuse: ask an administrator for 'chmod 666 /dev/fuse'"
  elif [[ $EUID == 0 ]] && ! unshare --mount true 2>/dev/null; then
    echo "root may not mount here: start the container with '--cap-add SYS_ADMIN'"
  elif ! has_mount_right && ! unshare --map-root-user --mount true 2>/dev/null; then
    echo "there is no setuid fusermount3 and user namespaces are off:" \
      "ask an administrator to install the package fuse3"
  fi
}

# Without a setuid fusermount3, starts the script again in a user namespace, where it may mount.
# Takes the script's arguments.
gain_mount_right() {
  if has_mount_right || [[ -n $(fuse_obstacle) ]]; then return; fi
  say "No setuid fusermount3: going on in a user namespace"
  SHARDFS_USER_NAMESPACE=1 exec unshare --map-root-user --mount --propagation slave "$BASH" "$0" "$@"
}
