# shellcheck shell=bash
# Sourced by the script suites, which `make check` runs with SOURCE, BUILD, CC and CFLAGS set.
set -u -o pipefail

passed=0 failed=0 skipped=0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# check NAME COMMAND...: one test. Its output is shown only if it fails.
check() {
    if "${@:2}" >"$scratch/check.log" 2>&1; then
        ((++passed))
    else
        ((++failed))
        echo "FAILED: $1"
        tail -n 60 "$scratch/check.log" | sed 's/^/    /'
    fi
}

skip() {
    ((++skipped))
    echo "skipped: $1 ($2)"
}

# The same as check, for what Windows does not have.
check_on_posix() {
    if [[ -n ${MEMOBJ_WINE:-} ]]; then skip "$1" "not on Windows"; else check "$@"; fi
}

# gives STATUS TEXT COMMAND...: the command exits so, and prints the text.
gives() {
    local output status
    output=$("${@:3}" 2>&1)
    status=$?
    echo "$output"
    [[ $status == "$1" && $output == *"$2"* ]] || ! echo "wanted status $1 and: $2 (got $status)"
}

# no_match ARGUMENT...: grep finds nothing. A plain `! grep` would also pass if grep itself failed.
no_match() {
    grep "$@"
    (($? == 1))
}

# compile SOURCE PROGRAM [FLAG...]: against the library in the build folder.
compile() {
    local compiler
    read -ra compiler <<<"$CC $CFLAGS"
    "${compiler[@]}" -std=c11 -Wall -Wextra -Werror -I"$SOURCE/include" "$1" -o "$2" "${@:3}" \
        -L"$BUILD/lib/.libs" -Wl,-rpath,"$BUILD/lib/.libs" -L"$BUILD/weights/.libs" \
        -Wl,-rpath,"$BUILD/weights/.libs" -Wl,--as-needed -lmemobj-weights -lmemobj -pthread -lm -ldl
}

finish() {
    echo "$(basename "$0" .sh): $passed passed, $failed failed, $skipped skipped"
    ((failed == 0 && passed + skipped > 0))
}
