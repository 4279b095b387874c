# Bash completion for starmeans. Commands, options and choices come from the program's --help.
# shellcheck shell=bash

# What follows tune's "--" is a command of its own.
_starmeans_command_place() {
    local place
    for ((place = 2; place < COMP_CWORD; place++)); do
        if [[ ${COMP_WORDS[1]} == tune && ${COMP_WORDS[place]} == -- ]]; then
            echo $((place + 1))
            return
        fi
    done
    echo 1
}

_starmeans_words() {
    local program=$1 current=$2 previous=$3 place
    place=$(_starmeans_command_place)
    local command=${COMP_WORDS[place]}
    if ((COMP_CWORD == place && place > 1)); then
        echo kmeans star
    elif ((COMP_CWORD == 1)) || [[ $command == help ]]; then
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
