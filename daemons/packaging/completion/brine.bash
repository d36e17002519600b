# Completion for brine. The programs and their flags are read from its own --help.

_brine() {
	local word=${COMP_WORDS[COMP_CWORD]} command=("${COMP_WORDS[0]}") choices
	COMPREPLY=()
	if [[ ${command[0]##*/} == brine ]]; then
		if ((COMP_CWORD == 1)); then
			choices=$("${command[@]}" --help 2>/dev/null | sed -nE 's/^  ([a-z][a-z-]*) .*/\1/p')
			mapfile -t COMPREPLY < <(compgen -W "$choices --help --version" -- "$word")
			return
		fi
		command+=("${COMP_WORDS[1]}")
	fi
	if [[ $word == -* ]]; then
		choices=$("${command[@]}" --help 2>/dev/null | sed -nE 's/^  ((-.),|   ) (--[A-Za-z0-9_-]+).*/\2 \3/p')
		mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
	fi
}

# Salt's names are taken only where they lead to Brine.
for _brine_name in brine salt salt-{api,call,cp,key,master,minion,run}; do
	if [[ $_brine_name == brine || $(type -P "$_brine_name") -ef $(type -P brine) ]]; then
		complete -o default -F _brine "$_brine_name"
	fi
done
unset _brine_name
