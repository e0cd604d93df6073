#!/usr/bin/env bash
# Installs the peers, builds, makes the data and runs the benchmark. --help lists the options.
set -euo pipefail
# shellcheck source=mount-scripts/common.sh
source "$(dirname "$0")/../mount-scripts/common.sh"

# Only the table goes to stdout.
{
  need build demo bench
  need_pypi "$checkout/bench/requirements.txt"
  export SHARDFS_MOSAIC=${SHARDFS_MOSAIC:-$checkout/.deps/mosaic}
  [[ -d $SHARDFS_MOSAIC ]] || "$venv/bin/python" "$(pip_wheel)/pip" install --quiet --no-deps \
    --target "$SHARDFS_MOSAIC" --requirement "$checkout/bench/requirements-mosaic.txt"
  targets=(make_rows read_tree)
  if [[ -z ${SHARDFS:-} ]]; then
    need_arrow
    need_nanobind
    targets+=(shardfs_python) # With the program and the Arrow module.
  fi
  configure "$checkout/build"
  build "$checkout/build" "${targets[@]}"
} >&2

gain_mount_right "$@"
obstacle=$(fuse_obstacle)
[[ -z $obstacle ]] || die "$obstacle"
module=bench
if [[ ${1:-} == sweep ]]; then
  module=bench.sweep
  shift
fi
PATH=$venv/bin:$PATH PYTHONPATH=$checkout exec "$venv/bin/python" -m "$module" "$@"
