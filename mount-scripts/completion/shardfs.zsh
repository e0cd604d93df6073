#compdef shardfs
# Zsh completion for shardfs. The words come from the program's own --help.

local program=${~words[1]}
local -a command offered
((CURRENT > 2)) && command=($words[2])

if [[ $PREFIX == -* ]]; then
  offered=($($program $command --help 2>/dev/null | grep -oE '^  -[-a-zA-Z,]+' | tr , ' '))
  _describe option offered
elif ((CURRENT == 2)); then
  offered=(${(f)"$($program --help | sed -n '/^Commands/,/^$/s/^  \([a-z]\+\)[a-z, ]* */\1:/p')"})
  _describe command offered
elif [[ $words[CURRENT-1] == --to ]]; then
  offered=($($program $command --help 2>/dev/null | sed -n '/ of --to.*:$/,/^$/s/^  \([a-z]\+\).*/\1/p'))
  _describe format offered
elif [[ $words[CURRENT-1] == -o ]]; then
  compset -P '*,' 2>/dev/null
  offered=($($program mount --help | sed -n '/^Options of -o/,/^$/s/^  \([a-z_]\+=\?\).*/\1/p'))
  if [[ $PREFIX == *=* ]] && compset -P '*='; then _files; else _describe option offered -S ''; fi
elif [[ ${PREFIX##*/} == @* && ${PREFIX##*/} != *=* ]]; then
  compset -P '*/' 2>/dev/null
  offered=($($program query --help | sed -n 's/^  \(@[a-z]\+=\?\).*/\1/p'))
  _describe step offered -S ''
else
  _files
fi
