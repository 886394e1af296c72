# What the scripts of an experiment share.

services=() monitors=() ending=
trap 'exit 3' INT TERM HUP

# Notes the first failure, and ends the script unless it is ending already.
fail() {
    echo "error: $1" >&2
    [[ -e $failure ]] || echo "$1" >"$failure"
    [[ $ending ]] || exit 3
}

# A program in the background runs until a line comes on its input, or that closes.
started() {
    local -n group=$1
    group+=("$input $!")
}

stop() {
    local -n group=$1
    local one
    for one in "${group[@]}"; do
        if [[ $1 == services ]] && ! kill -0 "${one#* }" 2>/dev/null; then
            fail "a service ended before it was stopped"
        fi
        (echo >&"${one% *}") 2>/dev/null
    done
    for one in "${group[@]}"; do
        wait "${one#* }" 2>/dev/null
    done
    group=()
}

listening() {
    timeout 2 bash -c 'exec 3<>"/dev/tcp/$0/$1"' "${1//[][]/}" "$2" 2>/dev/null
}

# Host, port and seconds.
await() {
    local deadline=$((SECONDS + $3))
    until listening "$1" "$2"; do
        ((SECONDS <= deadline)) || return 1
        sleep 0.05
    done
}
