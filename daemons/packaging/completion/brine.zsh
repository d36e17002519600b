#compdef brine
# Completion for brine. The programs and their flags are read from its own --help.

local -a choices
if ((CURRENT == 2)); then
	choices=(${(f)"$($words[1] --help 2>/dev/null | sed -nE 's/^  ([a-z][a-z-]*) +/\1:/p')"})
	_describe program choices
elif [[ $PREFIX == -* ]]; then
	choices=($($words[1] $words[2] --help 2>/dev/null | sed -nE 's/^  ((-.),|   ) (--[A-Za-z0-9_-]+).*/\2 \3/p'))
	compadd -a choices
else
	_files
fi
