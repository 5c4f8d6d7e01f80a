#!/usr/bin/env bash
# Formatting, static analysis and strict warnings. `./run lint` installs the tools and sets PEERS.
SOURCE=$PWD
# shellcheck source=tests/scripts/harness.sh
source tests/scripts/harness.sh

mapfile -t c_files < <(find include lib tools examples tests -name '*.[ch]' | sort)
mapfile -t product < <(find lib tools examples -maxdepth 2 -name '*.c' | sort)
mapfile -t scripts < <(find tests -name '*.sh' | sort)
strict=(-std=c11 -O2 -Iinclude -Ilib -Werror -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wvla
    -Wstrict-prototypes -Wmissing-prototypes -Wundef -Wpointer-arith -Wwrite-strings -Wformat-security)

tidy() {
    printf '%s\n' "${c_files[@]}" | grep '\.c$' | xargs -P "$(nproc)" -I {} \
        clang-tidy --quiet {} -- -std=c11 -D_GNU_SOURCE -fopenmp -Iinclude -Ilib -Itests -DSTANDIN=\"\" \
        -isystem "$(echo "$PEERS"/include/python3*)" -idirafter "$PEERS/include" -idirafter "$PEERS/targets/x86_64-linux/include" 2>&1 | grep -E '(error|warning):'
    ((PIPESTATUS[2] == 0))
}

check clang-format clang-format --dry-run -Werror "${c_files[@]}"
check clang-tidy tidy
check "strict GCC" gcc -fsyntax-only "${strict[@]}" "${product[@]}"
check "strict Clang" clang -fsyntax-only "${strict[@]}" "${product[@]}"
check shellcheck shellcheck -x run .ci/run "${scripts[@]}"
check "ruff check" ruff check --no-cache tests examples
check "ruff format" ruff format --no-cache --check tests examples
finish
