#!/usr/bin/env bash
# Counts the instructions that NEON's kernels take for each element, under QEMU.
# The argument is a folder to build in.
set -eu -o pipefail
source=$(realpath "$(dirname "$0")/../..")
mkdir -p "$1"
cd "$1"
flags=(-std=c11 -D_GNU_SOURCE -O2 -pthread -I"$source/include" -I"$source/lib" -I"$source/tests")
printf '%s\0' "$source"/lib/*/*.c "$source"/tests/bench/{neon,bench}.c |
    xargs -0 -n 8 -P "$(nproc)" aarch64-linux-gnu-gcc "${flags[@]}" -c
# Only a static program has the names of its functions in QEMU's log. It never calls dlopen.
aarch64-linux-gnu-gcc -static -pthread ./*.o -lm -o neon 2>link.txt || { cat link.txt >&2 && exit 1; }

# QEMU logs a line for each instruction, which ends with the name of its function.
count_on() {
    qemu-aarch64 -cpu "$1" -singlestep -d exec,nochain ./neon 2>&1 >"$1-cases.txt" |
        awk '$NF == "start_counting" { count = 0 } $NF == "stop_counting" && last != $NF { print count }
             { count++; last = $NF }' >"$1.txt"
}
count_on cortex-a72 &
count_on max
wait $!

printf '\ninstructions for each element in NEON: a count under QEMU, not a time\n'
printf '%8s %10s\n' "Armv8.0" "with bf16"
paste -d ' ' cortex-a72.txt max.txt max-cases.txt | awk '
    { printf "%8.2f %10.2f  %s %s\n", $1 / $3, $2 / $3, $4, $5; plain += log($1 / $3); newer += log($2 / $3) }
    END {
        printf "  geometric mean: %.2f, and %.2f with bf16, target at most 1.5: %s\n", exp(plain / NR),
            exp(newer / NR), exp(plain / NR) <= 1.5 ? "met" : "MISSED"
    }'
