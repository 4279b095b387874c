# Bash completion for starmeans. Commands, options and choices come from the program's --help.
# shellcheck shell=bash

_starmeans_words() {
    local program=$1 current=$2 previous=$3 command=${COMP_WORDS[1]}
    if ((COMP_CWORD == 1)); then
        "$program" --help | awk '/^  [a-z]/ { print $1 }'
        echo --help --version
    elif [[ $current == -* ]]; then
        "$program" "$command" --help | grep -oE '^  (-., )?--[a-z-]+' | grep -oE -- '--.*'
        echo --help
    elif [[ $previous == --* ]]; then
        "$program" "$command" --help | awk -v option="$previous" '$1 == option && $2 ~ /\|/ { print $2 }' |
            tr '|' '\n' | grep '^[a-z]'
    fi
}

# Where nothing fits, the shell offers file names.
_starmeans() {
    mapfile -t COMPREPLY < <(compgen -W "$(_starmeans_words "$@" 2>/dev/null)" -- "$2")
}

complete -o default -F _starmeans starmeans
