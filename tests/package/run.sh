#!/usr/bin/env bash
# Usage: tests/package/run.sh
#
# Tests shardfs as installed: from the .deb, and by `cmake --install` and pip from a fresh clone of
# HEAD. It needs root. It installs the package on this system, and removes it again.
set -euo pipefail
# shellcheck source=mount-scripts/common.sh
source "$(dirname "$0")/../../mount-scripts/common.sh"

(($# == 0)) || { usage >&2 && exit 2; }
((EUID == 0)) || die "needs root"
if dpkg-query -W shardfs >/dev/null 2>&1; then die "would replace the installed package shardfs"; fi
need build demo test package
scratch=$(mktemp -d)
trap 'dpkg --purge shardfs 2>/dev/null; rm -rf "$scratch"' EXIT

# test_installed PREFIX TEST_FILE...
test_installed() {
  SHARDFS_PREFIX=$1 SHARDFS=$1/bin/shardfs debian_python -m pytest -q "${@:2}"
}

say "The .deb"
cd "$checkout"
configure build
build build
cpack --config build/CPackConfig.cmake -B "$scratch"
DEBIAN_FRONTEND=noninteractive apt-get -qq install --yes "$scratch"/shardfs_*.deb
test_installed /usr tests/package
dpkg --purge shardfs

say "A fresh clone"
git clone --quiet "file://$checkout" "$scratch/clone"
(
  checkout=$scratch/clone
  unset SHARDFS_ARROW # The module is not installed from a build.
  configure "$checkout/build"
  build "$checkout/build"
)
cmake --install "$scratch/clone/build" --prefix "$scratch/prefix" >/dev/null
rm -rf "$scratch/clone"
test_installed "$scratch/prefix" tests/package/test_installed.py

say "The wheels"
mount-scripts/make-wheel.sh "$scratch/wheels" "git+file://$PWD"
SHARDFS_WHEELS=$scratch/wheels debian_python -m pytest -q tests/package/test_wheel.py
