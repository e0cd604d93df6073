#!/usr/bin/env bash
# Runs libFuzzer targets under AddressSanitizer and UBSan. Needs Clang and its runtime libraries.
#   tests/fuzz/run.sh [SECONDS [TARGET...]]     by default 600 seconds for each target
# The seeds come from make_*seeds.py and from tests/fuzz/seeds/<target>/. The corpus, the logs and
# any input that fails stay in build-fuzz/.
set -euo pipefail
cd "$(dirname "$0")/../.."

seconds=${1:-600}
targets=("${@:2}")
if ((${#targets[@]} == 0)); then
  for source in tests/fuzz/*_fuzz.cc; do targets+=("$(basename "$source" _fuzz.cc)"); done
fi

# shellcheck source=mount-scripts/common.sh
source mount-scripts/common.sh
need_arrow

CXX=clang++ cmake -S . -B build-fuzz -G Ninja -DSHARDFS_FUZZ=ON -DSHARDFS_SANITIZE=address,undefined \
  -DSHARDFS_ARROW="$SHARDFS_ARROW"
cmake --build build-fuzz --target shardfs_arrow "${targets[@]/%/_fuzz}"
/usr/bin/python3 tests/fuzz/make_seeds.py build-fuzz/corpus
PYTHONPATH=tests /usr/bin/python3 tests/fuzz/make_stream_seeds.py build-fuzz/corpus
PYTHONPATH=tests /usr/bin/python3 tests/fuzz/make_media_seeds.py build-fuzz/corpus

for target in "${targets[@]}"; do
  corpus=("build-fuzz/corpus/$target")
  mkdir -p "${corpus[0]}"
  if [[ -d tests/fuzz/seeds/$target ]]; then corpus+=("tests/fuzz/seeds/$target"); fi
  log=build-fuzz/$target.log
  if ! "build-fuzz/${target}_fuzz" -max_total_time="$seconds" -timeout=60 -malloc_limit_mb=2048 \
    -artifact_prefix="build-fuzz/$target-" "${corpus[@]}" 2>"$log"; then
    tail -n 60 "$log"
    exit 1
  fi
  echo "$target: $(tail -n 1 "$log")"
done
