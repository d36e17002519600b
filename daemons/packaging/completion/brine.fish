# Completion for brine. The programs and their flags are read from its own --help.

function __brine_choices
    set -l words (commandline -opc)
    if test (count $words) -eq 1
        command $words[1] --help 2>/dev/null | string replace -rf '^  ([a-z][a-z-]*) +' '$1\t'
    else if string match -q -- '-*' (commandline -ct)
        command $words[1] $words[2] --help 2>/dev/null | string match -r -- '^  (?:-.,|   ) --[\w-]+' | string match -ar -- '-[\w-]+'
    end
end

complete -c brine -n 'test (count (commandline -opc)) -eq 1' -f
complete -c brine -a '(__brine_choices)'
