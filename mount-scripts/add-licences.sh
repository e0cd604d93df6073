#!/usr/bin/env bash
# Usage: add-licences.sh FOLDER
#
# Gives an unpacked wheel the licences of the libraries that auditwheel has bundled in it, and of
# those that are compiled into shardfs. It fails if it does not find one.
set -euo pipefail
# shellcheck source=mount-scripts/common.sh
source "$(dirname "$0")/common.sh"

[[ $# == 1 && -d $1/shardfs.libs ]] || { usage >&2 && exit 2; }
licences=$(echo "$1"/shardfs-*.dist-info)/licenses/bundled
mkdir -p "$licences/common-licenses"
headers=(CLI/CLI.hpp fast_float/fast_float.h nlohmann/json.hpp protozero/pbf_reader.hpp
  rapidjson/reader.h stb/stb_image.h utf8cpp/utf8.h xxhash.h)

# A line for each file: its path, and its package's name, source and version.
# shellcheck disable=SC2016 # The fields are dpkg's.
list_files() {
  local fields='${Package} ${source:Package} ${source:Version}' archive
  dpkg-query --show -f "=$fields\n"'${db-fsys:Files}' |
    awk '/^=/ { package = substr($0, 2); next } /\.so|\/include\// { print $1, package }'
  # Without root, install-deps.sh has only unpacked some packages, and dpkg does not know those.
  for archive in "$checkout"/.deps/apt/cache/archives/*.deb; do
    [[ -f $archive ]] || continue
    dpkg-deb --fsys-tarfile "$archive" | tar -t |
      awk -v package="$(dpkg-deb --show --showformat "$fields" "$archive")" '{ print $1, package }'
  done
}
files=$(mktemp)
trap 'rm "$files"' EXIT
list_files >"$files"

# add NAME END_OF_PATH: copies the licence of the file's package, and prints its line for the index.
add() {
  local found package source version copyright common
  found=$(grep -F -m1 "$2 " "$files") || die "$1: it is from no package, so its licence is unknown"
  read -r _ package source version <<<"$found"
  copyright=/usr/share/doc/$package/copyright
  [[ -s $copyright ]] || copyright=$unpacked$copyright
  [[ -s $copyright ]] || die "$1: $package has no copyright file here, so its licence is unknown"
  cp "$copyright" "$licences/$package.txt"
  while read -r common; do
    [[ -s /usr/share/$common ]] || die "$1: its licence refers to /usr/share/$common, which is missing"
    cp "/usr/share/$common" "$licences/$common"
  done < <(grep -oE 'common-licenses/[A-Za-z]([-.]?[A-Za-z0-9])*' "$copyright" | sort -u)
  printf '%-36s %-28s %s %s\n' "$1" "$package.txt" "$source" "$version"
}

{
  cat <<END
shardfs itself is under the Apache License 2.0. This wheel also holds the works below, each under
its own licence. Where one refers to /usr/share/common-licenses, that text is in common-licenses/.

Each line has a library, the file with its licence, and its source package and version in
$(sed -n 's/^PRETTY_NAME="\(.*\)"/\1/p' /etc/os-release). \`apt-get source PACKAGE=VERSION\` fetches that source.
The shared libraries are the system's own, but for their names and the paths that they search.

END
  for library in "$1"/shardfs.libs/*; do
    name=${library##*/}
    # auditwheel has put a hash before the first dot.
    add "$name" "/$(sed -E 's/^([^.]*)-[0-9a-f]{8}\./\1./' <<<"$name")"
  done
  for header in "${headers[@]}"; do add "$header" "/usr/include/$header"; done
  echo 'nanobind                             nanobind.txt'
} >"$licences/README.txt"

# It brings a hash table, whose licence stands only in its header.
need_nanobind
cat "$SHARDFS_NANOBIND"-*.dist-info/licenses/LICENSE >"$licences/nanobind.txt"
sed '/\*\//q' "$SHARDFS_NANOBIND/ext/robin_map/include/tsl/robin_map.h" >>"$licences/nanobind.txt"
