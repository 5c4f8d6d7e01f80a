#!/usr/bin/env bash
# Compiles and runs every C program in the README and the manual. Where a ```text block follows a
# program, that is what it must print.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"

runs_as_shown() {
    compile "$1.c" "$1" || return
    MEMOBJ_TRACK=1 "$1" 2>&1 | tee "$1.out" || return
    ! grep -q "memobj: leaked" "$1.out" && { [[ ! -f $1.txt ]] || diff "$1.txt" "$1.out"; }
}

for page in "$SOURCE/README" "$SOURCE"/docs/*.md; do
    awk -v stem="$scratch/$(basename "$page" .md)" '
        /^```c$/ { file = stem "-" ++count ".c"; fresh = 1; next }
        /^```text$/ && fresh { file = stem "-" count ".txt"; fresh = 0; next }
        /^```/ { file = ""; next }
        /^#/ && !file { fresh = 0 }
        file { print > file }' "$page"
done
cd "$scratch" || exit
for program in "$scratch"/*.c; do
    check "$(basename "$program")" runs_as_shown "${program%.c}"
done
finish
