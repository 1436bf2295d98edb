# Completion of dpt's tools for bash. It reads their --help, so it knows what they know.

# _dpt_keys WORD KEY HELP: a recipe's keys, or after KEY= its choices.
_dpt_keys() {
    if [[ -n $2 ]]; then
        awk -v key="$2" '$1 == key && sub(/.*: /, "") { sub(/ \(.*/, ""); gsub(/,/, ""); print }' <<<"$3"
    elif [[ $1 != */* ]]; then
        awk '$1 ~ /^[a-z]+\.[a-z_]+$/ { print $1 "=" }' <<<"$3"
    fi
}

_dpt() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} key='' help offers=''
    local tool=${COMP_WORDS[0]/#\~/$HOME}
    # bash parts words at an equals sign.
    if [[ $word == = ]]; then
        key=$before word=''
    elif [[ $before == = ]]; then
        key=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    help=$("$tool" --help 2>/dev/null)
    if [[ $help == *$'\nCommands:\n'* ]]; then
        if ((COMP_CWORD == 1)); then
            offers=$(sed -n 's/^  \([a-z][a-z]*\) .*/\1/p' <<<"$help")' --help --version'
        else
            help=$("$tool" "${COMP_WORDS[1]}" --help 2>/dev/null)
        fi
    fi
    if [[ -n $offers ]]; then
        : # the commands
    elif [[ ${key:-$before} == --device ]]; then
        offers='auto cpu cuda'
    elif [[ $word == -* ]]; then
        offers=$(sed -n 's/^  .\{4\}\(--[a-z0-9-]*\).*/\1/p' <<<"$help")
    elif [[ $before == -* ]] && grep -Eqs -- "^  (.{4}$before|$before, [a-z-]+) [A-Z]" <<<"$help"; then
        : # an option's value: a file, or nothing that can be guessed
    elif [[ ${COMP_WORDS[1]} == synth ]]; then
        offers=$(head -1 <<<"$help" | grep -Eo '[a-z]+(\|[a-z]+)+' | tr '|' ' ')
    elif [[ " ${COMP_WORDS[*]:1:COMP_CWORD-1} " == *'.ini '* ]]; then
        offers=$(_dpt_keys "$word" "$key" "$help")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$word")
    if [[ ${COMPREPLY[0]:-} == *= ]]; then
        compopt -o nospace 2>/dev/null || true
    fi
}

complete -o default -F _dpt dpt-shard dpt-train dpt-eval dpt-ckpt
