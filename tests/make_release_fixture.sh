#!/usr/bin/env bash
# Usage: tests/make_release_fixture.sh PROGRAM
#
# Packs what a release of the program leaves on disk, crashes included, into
# tests/fixtures/releases/<version>.tar.gz, for tests/mount/store/test_releases.py. Needs strace, zip,
# FUSE and the Arrow module.
set -euo pipefail
# shellcheck source=mount-scripts/common.sh
source "$(dirname "$0")/../mount-scripts/common.sh"

(($# == 1)) || { usage >&2 && exit 2; }
program=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export XDG_STATE_HOME=$work/state XDG_CACHE_HOME=$work/cache SHARDFS_AUTHOR=tests
mkdir "$work"/{kept,mnt} && cd "$work/kept"

# Each file holds its own path.
put() {
  mkdir -p "$1"/{cat,dog}
  for path in "${@:2}"; do printf %s "$path" >"$1/$path"; done
}
die_at_rename() { ! strace -f -o /dev/null -e "inject=/^rename:signal=KILL:when=$1" "$program" "${@:2}"; }
# die_at_each_rename FROM STEM ARGUMENT...: runs the program in copies of a folder, STEM-1 and so on,
# and kills it at each of its renames in turn, until it has no more.
die_at_each_rename() {
  local rename
  for ((rename = 1; ; ++rename)); do
    cp -a "$1" "$2-$rename"
    (cd "$2-$rename" && die_at_rename $rename "${@:3}") || break
    ((rename < 50)) || die "$3 fails even if it is not killed"
  done
  rm -r "$2-$rename"
}
start_mount() {
  "$program" mount -f "$1" ../mnt -o "$2" &
  until [[ -d ../mnt/staging ]]; do kill -0 $! && sleep 0.1 || exit; done
}
kill_mount() {
  # The daemon hears of a close only later, and a dry run waits for that.
  "$program" commit ../mnt --dry-run || (($? == 3))
  kill -KILL $!
  exec 3>&-
  wait $! || true
  fusermount3 -u ../mnt
}
# die_while_editing SET
die_while_editing() {
  start_mount "$1" edit
  rm ../mnt/files/cat/1
  printf new >../mnt/files/dog/2
  put ../mnt/staging cat/5
  kill_mount
}

put ../old cat/1 dog/2
put ../all cat/1 dog/2 cat/3 dog/4
small=(--shards 2 --page-size 32K --header-size 16K)
mkdir whole creating before-journal switching dead-mount
"$program" pack ../all whole/set "${small[@]}"
die_at_rename 3 pack ../all creating/set "${small[@]}"
for case in before-journal switching dead-mount; do "$program" pack ../old $case/set "${small[@]}"; done
for case in before-journal switching; do put $case/set.staging cat/3 dog/4; done
die_at_rename 1 commit before-journal/set
die_at_rename 2 commit switching/set

start_mount dead-mount/set shards=2
put ../mnt/staging cat/3 dog/4
exec 3>../mnt/staging/cat/cut-off
kill_mount

# Commit 2 drops cat/1 and relabels dog/2, and commit 3 drops dog/4.
printf 'file_name,label\ndog/2,0\n' >../labels.csv
first_edit=(--drop-steps file_name=cat%2F1 --update "$work/labels.csv" -m 'First review')
cp -a whole edited
"$program" edit edited/set "${first_edit[@]}"
"$program" edit edited/set --drop-steps file_name=dog%2F4

die_at_each_rename whole editing edit set "${first_edit[@]}"

cp -a whole dead-edit-mount
die_while_editing dead-edit-mount/set

# An index of over 1 MiB is patched. The commit dies halfway through that.
rows() { echo label,text && for row in $(seq "$@"); do printf '%d,%01000d\n' $((row % 3)) "$row"; done; }
mkdir -p patching/set.staging/@tables
rows 0 1099 >../rows.csv
"$program" pack ../rows.csv patching/set --index label,text --page-size 2M --header-size 16K
rows 1100 1100 >patching/set.staging/@tables/more.csv
die_at_index_write() {
  ! strace -f -o /dev/null -P "$PWD/patching/set.db" -e inject=pwrite64:signal=KILL:when=2 "$program" "$@"
}
die_at_index_write commit patching/set

mkdir encrypted
echo 'not-a-secret-key' >encrypted.key
"$program" pack ../all encrypted/set --new-key-file encrypted.key
for format in webdataset tfrecord parquet; do "$program" copy whole/set $format --to $format --shards 2; done

# Folders of shards in two commits. Only the first three formats hold files.
put ../more cat/3 dog/4
mkdir folders
for format in webdataset tfrecord parquet; do
  for part in old more; do "$program" pack ../$part folders/$format --to $format --append; done
done
printf 'label,text\n0,one\n1,two\n' >../old.csv
printf 'label,text\n0,three\n' >../more.csv
for format in jsonl csv; do
  for part in old more; do "$program" pack ../$part.csv folders/$format --to $format --append; done
done
"$program" copy folders/jsonl folders/jsonl-zstd --to jsonl --compression zstd

# A commit of two more shards, and the first commit of a folder.
mkdir ../growing ../starting
"$program" pack ../old ../growing/set --to webdataset
start_mount ../growing/set to=webdataset,shards=2
put ../mnt/staging cat/3 dog/4
kill_mount
die_at_each_rename ../growing folder-growing commit set
start_mount ../starting/set to=parquet
put ../mnt/staging cat/1 dog/2 cat/3 dog/4
kill_mount
die_at_each_rename ../starting folder-starting commit set

# Each fork gets the two commits of edited/, then two columns, and then a sample.
put ../late cat/5
printf '{"file_name": "cat/3", "score": 0.5, "vector": [1, 2]}\n' >../scores.jsonl
# make_fork BASE FORK [FLAG...]
make_fork() {
  "$program" fork "$@"
  "$program" edit "${@:2}" "${first_edit[@]}"
  "$program" edit "${@:2}" --drop-steps file_name=dog%2F4
  "$program" edit "${@:2}" --update ../scores.jsonl --add-columns
  "$program" pack ../late "${@:2}" --append
}
mkdir forks
(cd ../all && zip -qrX ../kept/photos.zip cat dog)
make_fork photos.zip forks/zip.shardfs
for base in webdataset parquet; do make_fork $base forks/$base.shardfs; done
make_fork encrypted/set forks/encrypted.shardfs --key-file encrypted.key
"$program" fork forks/parquet.shardfs forks/fork.shardfs --steps 'file_name=cat%2F*'

mkdir dead-fork-mount
"$program" fork parquet dead-fork-mount/set
die_while_editing dead-fork-mount/set

# A dead writer's claim names this host, and another may be unable to tell that it is dead. Its
# signature in the lock file is only shown to users.
find . -name '.shardfs-claim.*' -delete
find . -name '.*.shardfs-lock' -exec sed -i "s|$work|/work|; s|\b$HOSTNAME\b|host|" {} +
# Ciphertext holds any short name by chance.
if grep -rlwF --exclude-dir=encrypted --exclude='encrypted.shardfs' -e "$work" -e "$checkout" -e "$HOSTNAME" .; then
  echo "Those files name this machine, or a place on it." >&2 && exit 1
fi

# The POSIX format keeps the nanoseconds by which a receipt knows its files.
version=$("$program" --version)
mkdir -p "$checkout/tests/fixtures/releases"
tar --create --gzip --format=posix --owner=0 --group=0 --numeric-owner \
  --file "$checkout/tests/fixtures/releases/${version##* }.tar.gz" -- *
