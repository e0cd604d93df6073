#!/usr/bin/env bash
# Usage: make-man-page.sh PROGRAM
#
# Prints shardfs.1.in, filled in with the program's own --help for each command.
set -euo pipefail
program=$1
template=$(dirname "$0")/shardfs.1.in

commands=$("$program" --help | sed -n '/^Commands/,/^$/s/^  \([a-z]\+\).*/\1/p')
[[ $commands ]] || { echo "$program: --help lists no commands" >&2 && exit 1; }
version=$("$program" --version)

sed -e '/^@COMMANDS@$/,$d' -e "s/@VERSION@/$version/" "$template"
for command in $commands; do
  printf '.SS shardfs %s\n.nf\n' "$command"
  "$program" "$command" --help |
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/^\./\\\&./'
  printf '.fi\n'
done
sed '1,/^@COMMANDS@$/d' "$template"
