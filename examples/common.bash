# What the examples' `run` scripts share. Each has a link to this file, or a copy.

usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

# take_arguments COUNTS ARGUMENT...: sets `files`, of which there may be any of those counts, and
# `settings` for dpt-train.
# shellcheck disable=SC2034 # for the caller
take_arguments() {
    local counts=" $1 "
    shift
    files=()
    while (($#)) && [[ $1 != *=* && $1 != -* ]]; do
        files+=("$1")
        shift
    done
    settings=("$@")
    if [[ " $* " == *" --help "* || " $* " == *" -h "* ]]; then
        usage
        exit
    elif [[ $counts != *" ${#files[@]} "* ]]; then
        usage >&2
        exit 2
    fi
}

# make_set NAME COMMAND...: runs the command, which makes the data set NAME. Real files push a trial
# on synthetic data aside.
make_set() {
    local name=$1 path
    if ((${#files[@]} == 0)); then
        echo "The data is synthetic." >&2
    elif grep -qs '"synthetic": true' "$name/index.json" "$name/train/index.json"; then
        for path in "$name" "runs/$name"; do
            [[ ! -e $path ]] || mv --backup=numbered -T "$path" "$path-synthetic"
        done
        echo "The synthetic trial is now in $name-synthetic and runs/$name-synthetic." >&2
    fi
    "${@:2}" && return
    local status=$?
    [[ ! -e $name ]] || echo "For other data, use a new directory, or move $name and runs/$name away." >&2
    return "$status"
}
