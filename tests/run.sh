#!/usr/bin/env bash
# Usage: tests/run.sh [--interop] [--sanitize address|thread] [-- PYTEST_ARGUMENT...]
#
# Installs what is missing, builds, and runs the unit tests and the tests through real mounts.
#   --interop           also test against MindSpore, PyTorch, LightGBM and other peers. They take
#                       9 GB in .deps/venv, or in the virtual environment that SHARDFS_VENV names
#   --sanitize address  build with AddressSanitizer and UndefinedBehaviorSanitizer
#   --sanitize thread   build with ThreadSanitizer, and run the concurrent mount tests only
set -euo pipefail
# shellcheck source=mount-scripts/common.sh
source "$(dirname "$0")/../mount-scripts/common.sh"

arguments=("$@")
packages=(build demo test)
folder=$checkout/build
interop='' sanitizers='' units='*' selection=() failed=()
while (($#)); do
  case "$1 ${2:-}" in
    "--interop "*) interop=1 packages+=(interop) ;;
    "--sanitize address") sanitizers=address,undefined folder=$checkout/build-address && shift ;;
    "--sanitize thread")
      sanitizers=thread folder=$checkout/build-thread selection=(-k 'concurren or prefetch')
      units='-*FaultInjection.*' # Thousands of commits, one at a time.
      shift
      ;;
    "-- "*) shift && break ;;
    "--help "* | "-h "*) usage && exit ;;
    *) usage >&2 && exit 2 ;;
  esac
  shift
done

# suite NAME COMMAND...: a failure is remembered, and the other suites still run.
suite() {
  say "$1"
  "${@:2}" || failed+=("$1")
}

need "${packages[@]}"
need_arrow
if [[ $interop ]]; then need_nanobind; fi
need_minio
need_rclone
gain_mount_right "${arguments[@]}"
logs=$(mktemp -d)
trap 'stop_background; rm -rf "$logs"' EXIT
if [[ $interop ]]; then
  start_background "$logs/pip" need_pypi "$checkout/tests/interop/requirements.txt"
  pip=$!
fi
say "Building in $folder"
configure "$folder" -DSHARDFS_TESTS=ON -DSHARDFS_SANITIZE="$sanitizers"
build "$folder"

cd "$checkout"
export SHARDFS=$folder/shardfs
# By default so much freed memory is held back that a test spends its time on fresh pages.
export ASAN_OPTIONS=quarantine_size_mb=32:${ASAN_OPTIONS:-}
export TSAN_OPTIONS="suppressions='$checkout/tests/support/races.supp':${TSAN_OPTIONS:-}"
halves=()
for half in 0 1; do
  start_background "$logs/units$half" env GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=$half \
    "$folder/unit_tests" --gtest_brief=1 --gtest_filter="$units"
  halves+=($!)
done
obstacle=$(fuse_obstacle)
if [[ $obstacle ]]; then
  say "NOT RUN: tests/mount${interop:+ and tests/interop}, because $obstacle"
  if [[ ${CI:-} ]]; then failed+=("Mount tests"); fi
else
  pytest=(-m pytest -q -n "$test_workers")
  suite "Mount tests" debian_python "${pytest[@]}" tests/mount "${selection[@]}" "$@"
  if [[ $interop ]]; then
    suite "Packages from PyPI" finish_background "$pip" "$logs/pip"
    PATH=$venv/bin:$PATH suite "Interop tests" "$venv/bin/python" "${pytest[@]}" tests/interop "$@"
  fi
fi
for half in 0 1; do
  suite "Unit tests, half $((half + 1))" finish_background "${halves[half]}" "$logs/units$half"
done

((${#failed[@]} == 0)) || die "failed: $(printf '%s. ' "${failed[@]}")"
say "All tests that ran have passed"
