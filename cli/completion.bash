# shellcheck shell=bash
# Completion for warptime. It asks the command itself, so it knows whatever this version does.

_warptime_words() {
    local program=$1 previous=$2 command=("${COMP_WORDS[1]}")
    [[ ${command[0]} == predict && ${COMP_WORDS[2]} == step ]] && command+=(step)
    if ((COMP_CWORD == 1)); then
        "$program" --help | awk '/^Commands:/ { on = 1; next } !NF { on = 0 } on { print $1 }'
    elif [[ $previous == --gpu || $previous == --model ]]; then
        "$program" "${previous#--}s" | awk 'NR > 1 && !NF { exit } NR > 1 { print $1 }'
    elif [[ $previous == --engine ]]; then
        echo vllm sglang llama.cpp
    elif [[ $previous == --workload ]]; then
        echo chat code summarize agent
    elif [[ $previous == --time-unit ]]; then
        echo s ms us ns
    elif [[ $3 == -* ]]; then
        "$program" "${command[@]}" --help | awk '/^  --/ { print $1 }'
    fi
}

# With nothing to offer, and after --, bash completes file names.
_warptime() {
    COMPREPLY=()
    [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]] && return
    mapfile -t COMPREPLY < <(compgen -W "$(_warptime_words "$1" "$3" "$2" 2>/dev/null)" -- "$2" | sort -u)
}

complete -o default -F _warptime warptime
