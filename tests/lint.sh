#!/usr/bin/env bash
# Formatting, static analysis and strict warnings. `./run lint` installs the tools and sets PEERS.
SOURCE=$PWD
# shellcheck source=tests/scripts/harness.sh
source tests/scripts/harness.sh

mapfile -t c_files < <(find include lib tools examples tests -name '*.[ch]' | sort)
mapfile -t product < <(find lib tools examples -name '*.c' | sort)
mapfile -t scripts < <(find tests packaging -name '*.sh' | sort)
peers=(-isystem "$(echo "$PEERS"/include/python3.*)" -idirafter "$PEERS/include"
    -idirafter "$(echo "$PEERS"/targets/*-linux/include)")
warnings=(-Werror -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wundef)
strict=(-fsyntax-only -std=c11 -O2 -Iinclude -Ilib "${warnings[@]}" -Wvla -Wstrict-prototypes
    -Wmissing-prototypes -Wpointer-arith -Wformat-security)

tidy() {
    printf '%s\n' "${c_files[@]}" | grep '\.c$' | xargs -P "$(nproc)" -I {} \
        clang-tidy --quiet {} -- -std=c11 -D_GNU_SOURCE -fopenmp -Iinclude -Ilib -Itools -Itests \
        -DSTANDIN=\"\" "${peers[@]}" 2>&1 | grep -E '(error|warning):'
    ((PIPESTATUS[2] == 0))
}

# A folder of lib/ includes only itself and folders of a lower level. Programs include none.
includes_point_one_way() {
    local -A level=([base]=0 [layout]=1 [kernels]=1 [device]=1 [memory]=2 [reorder]=3 [alloc]=4
        [exchange]=4)
    local file from to wrong=0
    while IFS=: read -r file to; do
        from=$(basename "$(dirname "$file")")
        if [[ $file != lib/* || ($to != "$from" && ${level[$to]} -ge ${level[$from]}) ]]; then
            echo "$file includes $to/"
            wrong=1
        fi
    done < <(grep -roP '#include "\K[\w.]+(?=/)' include lib tools examples)
    return "$wrong"
}

headers_stand_alone() {
    local header
    for header in include/memobj/*.h; do
        echo "#include <${header#include/}>" | "$@" -fsyntax-only -Iinclude "${warnings[@]}" - || return
    done
}

every_call_meets_bad_arguments() {
    ! grep -oP '^\s+\Kmo_\w+' lib/memobj.map | while read -r name; do
        grep -qw "$name" tests/faults/arguments.c || echo "$name"
    done | grep .
}

check clang-format clang-format --dry-run -Werror "${c_files[@]}"
check clang-tidy tidy
check "strict GCC" gcc "${strict[@]}" "${peers[@]}" "${product[@]}"
check "strict Clang" clang "${strict[@]}" "${peers[@]}" "${product[@]}"
check "strict GCC for AArch64" aarch64-linux-gnu-gcc "${strict[@]}" lib/*/*.c
check "the order of includes" includes_point_one_way
check "headers as C99" headers_stand_alone gcc -std=c99 -x c
check "headers as C++" headers_stand_alone g++ -std=c++11 -x c++
check "headers with OpenMP" headers_stand_alone clang++ -fopenmp -x c++
check "every call meets bad arguments" every_call_meets_bad_arguments
check "the man page" test -z "$(groff -man -ww -z tools/memobj.1 2>&1)"
check shellcheck shellcheck -x run .ci/run "${scripts[@]}"
check "ruff check" ruff check --no-cache tests examples
check "ruff format" ruff format --no-cache --check tests examples
finish
