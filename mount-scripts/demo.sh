#!/usr/bin/env bash
# Usage: mount-scripts/demo.sh [FOLDER]
#
# Installs what is missing, builds shardfs, makes a set by copying images into a mount's
# staging/, and mounts that set at build/demo/mnt. The images are 3,000 of Fashion-MNIST, or the
# files of FOLDER, which is only read. Each run replaces build/demo.
set -euo pipefail
# shellcheck source=mount-scripts/common.sh
source "$(dirname "$0")/common.sh"

case ${1:-} in
  -h | --help) usage && exit ;;
  -*) usage >&2 && exit 2 ;;
esac
(($# <= 1)) || { usage >&2 && exit 2; }
work=$checkout/build/demo
images=$work/images

if (($#)); then
  [[ -d $1 ]] || die "$1: not a folder"
  images=$(realpath -- "$1")
  [[ $(find "$images" -type f -print -quit) ]] || die "$1: has no files"
  [[ $images/ != "$work"/* && $work != "${images%/}"/* ]] ||
    die "$1: overlaps $work, which the demo replaces"
  need build
else
  need build demo
fi
gain_mount_right "$@"

if [[ -z ${SHARDFS:-} ]]; then
  say "Building"
  configure "$checkout/build"
  build "$checkout/build" shardfs
fi
obstacle=$(fuse_obstacle)
[[ -z $obstacle ]] || die "$obstacle"

program=$(realpath "${SHARDFS:-$checkout/build/shardfs}")
shardfs() { "$program" "$@"; }

# Prints a command, and runs it. `head` may cut its input short.
show() {
  printf '\n$ %s\n' "$1"
  (set +o pipefail && eval "$1")
}

unmount_if_mounted() {
  if findmnt --mountpoint "$work/mnt" >/dev/null; then shardfs unmount "$work/mnt"; fi
}

# Exit code 3 means that some files did not fit. The report has named them.
allowing_leftovers() { "$@" || (($? == 3)); }

allowing_leftovers unmount_if_mounted
rm -rf "$work"
mkdir -p "$work/mnt"
cd "$work"
trap unmount_if_mounted EXIT
if (($#)); then
  ln -s "$images" images
else
  debian_python "$checkout/mount-scripts/export_fashion_mnist.py" images --count 3000
fi

say "Making a set in $work"
show 'shardfs mount demo.mindrecord mnt -o create'
show 'cp -rL images/* mnt/staging/'
allowing_leftovers show 'shardfs unmount mnt'

say "Looking at it"
show 'shardfs info demo.mindrecord'
show 'shardfs mount demo.mindrecord mnt'
show 'ls -C mnt'
show 'ls -C mnt/samples/00000000'
show 'ls -C mnt/by/class_name'
show 'ls mnt/files | head'
show 'head -3 mnt/@shuffle=7/tables/data.csv'

if [[ -z ${SHARDFS_USER_NAMESPACE:-} ]]; then
  trap - EXIT
  say "The set is mounted at $work/mnt; README.txt there has more to try."
  printf 'To look at it: xdg-open %q\n' "$work/mnt/gallery/index.html"
  printf 'To unmount it: %q unmount %q\n' "$program" "$work/mnt"
elif [[ -t 0 ]]; then
  say "The mount shows only in the shell that starts now, in $work. Leave it to unmount."
  PATH=${program%/*}:$PATH "${SHELL:-bash}" || true
else
  say "The mount ends with its user namespace. On a terminal, the demo gives you a shell in it."
fi
