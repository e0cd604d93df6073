#!/usr/bin/env bash
# Usage: make-wheel.sh FOLDER [SOURCE]
#
# Builds a wheel of the Python package that brings the libraries it needs, and their licences, for
# systems whose glibc is as new as this one's. It is for Debian's Python, or for the one that $PYTHON
# names.
#   SOURCE  what pip takes, such as a git URL; by default this checkout
# FOLDER/plain/ gets the wheel as pip built it, which needs this system's libraries.
set -euo pipefail
# shellcheck source=mount-scripts/common.sh
source "$(dirname "$0")/common.sh"

[[ $# == [12] && $1 != -* ]] || { usage >&2 && exit 2; }
need build python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export PIP_ROOT_USER_ACTION=ignore

# With the compiler, the options and the depth of an ordinary build, ccache has its objects.
export CXX=${CXX:-c++} CMAKE_ARGS=${SHARDFS_CMAKE_OPTIONS:-} CCACHE_BASEDIR=$checkout
if command -v ccache >/dev/null; then export CMAKE_CXX_COMPILER_LAUNCHER=ccache; fi
if (($# == 2)); then CCACHE_BASEDIR=$scratch; fi
TMPDIR=$scratch "${PYTHON:-debian_python}" "$(pip_wheel)/pip" wheel --no-deps \
  --config-settings build-dir=build-wheel --wheel-dir "$scratch/plain" "${2:-$checkout}"

debian_python "$(pip_wheel)/pip" install --quiet --no-compile --target "$scratch/tools" \
  auditwheel==6.8.2 patchelf==0.19.3.0 wheel==0.48.0
export PATH=$scratch/tools/bin:$PATH PYTHONPATH=$scratch/tools
# Arrow's libraries come with pyarrow.
auditwheel repair --wheel-dir "$scratch/repaired" \
  --exclude 'libarrow.so.*' --exclude 'libparquet.so.*' "$scratch"/plain/*.whl
wheel unpack --dest "$scratch/unpacked" "$scratch"/repaired/*.whl
"$checkout/mount-scripts/add-licences.sh" "$scratch"/unpacked/*
mkdir -p "$1"
wheel pack --dest-dir "$1" "$scratch"/unpacked/*
cp -r "$scratch/plain" "$1"
