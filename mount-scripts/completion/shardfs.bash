# shellcheck shell=bash
# Bash completion for shardfs. The words come from the program's own --help.

_shardfs() {
  local program=${1/#\~/$HOME} current=$2 words=''
  if [[ $current == -* ]]; then
    words=$("$program" "${COMP_WORDS[@]:1:COMP_CWORD>1}" --help 2>/dev/null |
      grep -oE '^  -[-a-zA-Z,]+' | tr , ' ')
  elif ((COMP_CWORD == 1)); then
    words=$("$program" --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]\+\).*/\1/p')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _shardfs shardfs
