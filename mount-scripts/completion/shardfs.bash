# shellcheck shell=bash
# Bash completion for shardfs. The words come from the program's own --help.

_shardfs() {
  local program=${1/#\~/$HOME} current=$2 words='' listed=''
  if [[ $current == -* ]]; then
    words=$("$program" "${COMP_WORDS[@]:1:COMP_CWORD>1}" --help 2>/dev/null |
      grep -oE '^  -[-a-zA-Z,]+' | tr , ' ')
  elif ((COMP_CWORD == 1)); then
    words=$("$program" --help | sed -n '/^Commands/,/^$/s/^  \([a-z]\+\).*/\1/p')
  # Bash takes an @ for the start of a host's name, and may hand over the word without it.
  elif [[ ${COMP_LINE:0:COMP_POINT} =~ [\ /\'\"](@[a-z]*)$ ]]; then
    local step=${BASH_REMATCH[1]} before=''
    [[ $current != *@* ]] || before=${current%@*}@
    words=$("$program" query --help | sed -n 's/^  @\([a-z]\+=\?\).*/\1/p')
    mapfile -t COMPREPLY < <(compgen -P "$before" -W "$words" -- "${step#@}")
    ((${#COMPREPLY[@]} == 0)) || compopt -o nospace 2>/dev/null
    return 0
  elif [[ ${COMP_WORDS[COMP_CWORD - 1]} == --to ]]; then
    words=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
      sed -n '/ of --to.*:$/,/^$/s/^  \([a-z]\+\).*/\1/p')
  # Bash starts a word after each =, so within -o's list the one before may be that.
  elif [[ ${COMP_WORDS[COMP_CWORD - 1]} == -o || ${COMP_WORDS[COMP_CWORD - 1]}$current == =*,* ]]; then
    words=$("$program" mount --help | sed -n '/^Options of -o/,/^$/s/^  \([a-z_]\+=\?\).*/\1/p')
    listed=${current%"${current##*,}"}
    compopt -o nospace 2>/dev/null
  fi
  mapfile -t COMPREPLY < <(compgen -P "$listed" -W "$words" -- "${current#"$listed"}")
}

complete -o default -F _shardfs shardfs
