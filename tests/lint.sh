#!/usr/bin/env bash
# lint.sh [FILE...]: formatting, static analysis and strict warnings. Files narrow only clang-tidy.
# `./run lint` installs the tools, and sets PEERS, and BUILD to a release build.
SOURCE=$PWD
# shellcheck source=tests/scripts/harness.sh
source tests/scripts/harness.sh

mapfile -t c_files < <(find include lib weights tools examples python tests -name '*.[ch]' -o -name '*.[ch]pp' | sort)
mapfile -t product < <(find lib weights tools examples python -name '*.c' | sort)
mapfile -t scripts < <(find tests packaging -name '*.sh' | sort)
peers=(-isystem "$(echo "$PEERS"/include/python3.*)" -idirafter "$PEERS/include"
    -idirafter "$(echo "$PEERS"/targets/*-linux/include)" -DMPICH_SKIP_MPICXX
    -isystem "$(pkg-config --variable=includedir mpich)")
warnings=(-Werror -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wundef)
strict=(-fsyntax-only -std=c11 -O2 -Iinclude -Ilib -Itools "${warnings[@]}" -Wvla -Wstrict-prototypes
    -Wmissing-prototypes -DMO_ASSERTIONS -DMO_HAVE_YAJL -Wpointer-arith -Wformat-security)

# The objects and the stack usage of lib/*/*.c, as libtool names them, without the extension.
compiled=()
for file in lib/*/*.c; do
    compiled+=("$BUILD/${file%/*}/.libs/libinternal_la-$(basename "$file" .c)")
done

# xargs fails if any clang-tidy finds something, cannot compile its file, or crashes. Windows' tests
# and the runner that replaces Check have other headers than this system's.
tidy() {
    (($#)) || set -- "${c_files[@]}"
    printf '%s\n' "$@" | grep '\.c$' | grep -v '^tests/\(bare/runner\|windows\)' | xargs -P "$(nproc)" -I {} \
        clang-tidy --quiet {} -- -std=c11 -D_GNU_SOURCE -fopenmp -Iinclude -Ilib -Itools -Itests \
        -iquote weights -DMO_HAVE_YAJL \
        -DSTANDIN=\"\" "${peers[@]}" >"$scratch/tidy.log" 2>&1 && return
    grep -E 'error:|^xargs:' "$scratch/tidy.log" | sort -u
    return 1
}

# With a configuration that it cannot read, clang-tidy would go on with defaults that never fail.
tidy_refuses_a_known_fault() {
    printf '#include <stdlib.h>\nint read_number(const char *text) { return atoi(text); }\n' >"$scratch/fault.c"
    gives 1 cert-err34-c clang-tidy --quiet --config-file=.clang-tidy "$scratch/fault.c" --
}

# A folder of lib/ includes only itself and folders of a lower level. Programs include none,
# and the tool's groups of commands, like Python's entry to it, include only what they share.
includes_point_one_way() {
    local -A level=([base]=0 [nest]=1 [layout]=2 [kernels]=2 [device]=2 [launch]=3 [fill]=4 [plan]=4
        [memory]=5 [debug]=6 [alloc]=6 [run]=6 [quant]=7 [tensor]=8 [exchange]=9)
    local includes file from to wrong=0
    includes=$(grep -roP '#include "\K[\w.]+(?=/)' include lib weights tools examples python) || return
    while IFS=: read -r file to; do
        [[ ($file != tools/* && $file != python/*) || $to != common ]] || continue
        from=$(basename "$(dirname "$file")")
        if [[ $file != lib/* || ($to != "$from" && ${level[$to]} -ge ${level[$from]}) ]]; then
            echo "$file includes $to/"
            wrong=1
        fi
    done <<<"$includes"
    return "$wrong"
}

# A source file and its header are one module. tsort names the members of a cycle.
includes_have_no_cycle() {
    grep -roP '#include "\K[\w/]+(?=\.h")' lib | sed -E 's#^lib/(.*)\.[ch]:#\1 #' | tsort >/dev/null
}

# Headers could hide one, so the same is asked of the calls between object files.
calls_have_no_cycle() {
    nm -Ag --defined-only "${compiled[@]/%/.o}" | awk -F '[: ]+' '{ print $NF, $1 }' | sort >"$scratch/defined" &&
        nm -Au "${compiled[@]/%/.o}" | awk -F '[: ]+' '{ print $NF, $1 }' | sort >"$scratch/used" &&
        join "$scratch/defined" "$scratch/used" | cut -d ' ' -f 2,3 | tsort | grep -c .
}

only_os_files_leave_iso_c() {
    local iso='assert|errno|fenv|float|inttypes|limits|math|std(arg|atomic|bool|def|int|io|lib)|string'
    local compilers='cpuid|simulated_avx512|immintrin|arm_neon|valgrind/memcheck'
    no_match -rP "#\s*include <(?!memobj/|($iso|$compilers)\.h>)|_GNU_SOURCE|_POSIX_C_SOURCE|_Thread_local" lib \
        --include '*.[ch]' --exclude 'os[._]*'
}

only_memory_writes_objects() {
    no_match -rnP '(->|\.)(binding\b[\w.>-]*|desc_is_lent|mapping|label|record|(has_)?annex)\s*[-+|&]?=[^=]|atomic_(store|init)\(.*storage' \
        lib --include '*.[ch]' --exclude-dir memory
}

only_units_know_nibbles() {
    no_match -rnP 'bits\s*(==|!=|>)\s*4\b' lib --include '*.[ch]' --exclude-dir kernels --exclude 'units.h' --exclude '*_code.h'
}

# Clients ask the library about a descriptor. A buffer that mo_desc_format has filled is never
# searched, and nor is a Desc's text in Python.
clients_search_no_descriptor_text() {
    local formatted='mo_desc_format\([^;]*?,\s*([\w.>-]+),[^,;]*\);' searches='(str(str|r?chr|c?spn|pbrk|tok)|sscanf)'
    no_match -rlzP "(?s)$formatted((?!\n}).)*\b$searches\(\1\b" include weights tools examples python &&
        no_match -rnP 'str\([\w.]*desc\)[.[]|" in str\([\w.]*desc\)' python --include '*.py'
}

# They ask mo_dtype_class about a type, and go neither by its number nor by the letters of its name.
clients_ask_for_a_class() {
    local types='MO_(BOOL|[SUFC]\d\w*|BF16|E8M0|I?Q\d\w*|MXFP4)\b'
    no_match -rnP "\s[<>]=? $types|$types [<>]=?\s|\*mo_dtype_name\([\w.>-]+\)|dtype\.startswith|dtype\[0\]" \
        include weights tools examples python --include '*.[ch]' --include '*.hpp' --include '*.py'
}

# find_uses_of_type_order PATH...: the lines that compare or count from a constant of mo_dtype_t.
# A new type goes at the end of that enum whatever its class, so its order means nothing.
find_uses_of_type_order() {
    local type
    type="($(grep -oP '^    \KMO_(?!CLASS_)\w+(?= = )' include/memobj/dtype.h | paste -sd '|'))"
    grep -rnP "(\s[<>]=?|[-+])\s*(\(\w+\))?$type\b|\b$type\s+([<>]=?|[-+])\s" "$@" --include '*.[ch]' --include '*.[ch]pp'
}

types_are_not_classified_by_order() {
    printf '%s\n' 'a <= MO_U64' 'MO_S4 < a' 'a > (int)MO_C64' 'a - MO_Q4_0' 'MO_C128 + 1' 'a == MO_F32' >"$scratch/order.c"
    [[ $(find_uses_of_type_order "$scratch/order.c" | wc -l) == 5 ]] || return
    find_uses_of_type_order include lib weights tools examples python
    (($? == 1))
}

# Preprocessing leaves the enumerators, whatever their enum, and no macro.
every_constant_is_kept() {
    diff <(printf '#include <memobj/%s.h>\n' memobj convert | gcc -E -Iinclude - | grep -oP '\bMO_[A-Z0-9_]+\b' | sort -u) \
        <(grep -oP '^KEPT\(\K\w+' tests/abi/constants.c | sort)
}

frames_are_small() {
    awk -F '\t' '$2 > 8192 { print; found = 1 } END { exit found || NR == 0 }' "${compiled[@]/%/.su}"
}

headers_stand_alone() {
    local header
    for header in include/memobj/*.h; do
        echo "#include <${header#include/}>" | "$@" -fsyntax-only -Iinclude "${peers[@]}" "${warnings[@]}" - || return
    done
}

every_call_meets_bad_arguments() {
    local names name missing=0
    names=$(grep -ohP '^\s+\Kmo_\w+' lib/memobj.map weights/*.map) || return
    for name in $names; do
        grep -qw "$name" tests/faults/arguments.c tests/weights/*.c || { echo "$name" && missing=1; }
    done
    return "$missing"
}

# A parameter with one star takes an object, and one with two gives it.
every_call_meets_a_scaled_object() {
    local names name missing=0
    names=$(gcc -E -P -Iinclude include/memobj/memobj.h | tr -d '\n' |
        grep -oP '\bmo_\w+(?=\([^;]*\bmo_memory_t \*\w)') || return
    for name in $names; do
        grep -qw "$name" tests/tensor/scaled_calls.c || { echo "$name" && missing=1; }
    done
    return "$missing"
}

check clang-format clang-format --dry-run -Werror "${c_files[@]}"
check "clang-tidy can fail" tidy_refuses_a_known_fault
check clang-tidy tidy "$@"
check "strict GCC" gcc "${strict[@]}" "${peers[@]}" "${product[@]}"
check "strict Clang" clang "${strict[@]}" "${peers[@]}" "${product[@]}"
check "strict GCC without YAJL" gcc "${strict[@]}" -UMO_HAVE_YAJL weights/*.c tools/weights/as_json.c
check "strict GCC for AArch64" aarch64-linux-gnu-gcc "${strict[@]}" lib/*/*.c
# MinGW's isnan and isfinite convert to float in a branch that is not taken.
check "strict GCC for Windows" x86_64-w64-mingw32-gcc "${strict[@]}" -Wno-float-conversion -UMO_HAVE_YAJL \
    lib/*/*.c weights/*.c tools/*.c tools/*/*.c
check "the order of includes" includes_point_one_way
check "no cycle of includes" includes_have_no_cycle
check "no cycle of calls" calls_have_no_cycle
check "one boundary to the system" only_os_files_leave_iso_c
check "who writes an object" only_memory_writes_objects
check "who knows of nibbles" only_units_know_nibbles
check "no client searches descriptor text" clients_search_no_descriptor_text
check "clients ask for a type's class" clients_ask_for_a_class
check "no type is classified by order" types_are_not_classified_by_order
check "every constant is kept" every_constant_is_kept
check "frames under 8 KiB" frames_are_small
check "headers as C99" headers_stand_alone gcc -std=c99 -x c
check "headers as C++" headers_stand_alone g++ -std=c++11 -x c++
check "the C++ header, GCC" g++ -std=c++17 -fsyntax-only -Iinclude "${warnings[@]}" tests/scripts/wrapper.cpp
check "the C++ header, Clang" clang++ -std=c++17 -fsyntax-only -Iinclude "${warnings[@]}" tests/scripts/wrapper.cpp
check "headers with OpenMP" headers_stand_alone clang++ -fopenmp -x c++
check "every call meets bad arguments" every_call_meets_bad_arguments
check "every call meets a scaled object" every_call_meets_a_scaled_object
check "every public name has a comment" tests/scripts/reference.sh
check "the man page" test -z "$(groff -man -ww -z tools/memobj.1 2>&1)"
check shellcheck shellcheck -x run .ci/run "${scripts[@]}"
check "ruff check" ruff check --no-cache tests examples python setup.py
check "ruff format" ruff format --no-cache --check tests examples python setup.py
finish
