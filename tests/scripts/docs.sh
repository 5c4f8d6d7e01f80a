#!/usr/bin/env bash
# Compiles and runs every program in the README and the manual, and the tests of the C++ header.
# Where a ```text block follows a program, that is what it must print.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"

compile_cxx() {
    local compiler flags
    [[ $CC == *clang* ]] && compiler=clang++ || compiler=g++
    read -ra flags <<<"$CFLAGS"
    "$compiler" "${flags[@]}" -std=c++17 -Wall -Wextra -Werror -I"$SOURCE/include" "$1" -o "$2" \
        -L"$BUILD/lib/.libs" -Wl,-rpath,"$BUILD/lib/.libs" -lmemobj
}

runs_as_shown() {
    if [[ -f $1.c ]]; then compile "$1.c" "$1"; else compile_cxx "$1.cpp" "$1"; fi || return
    MEMOBJ_CHECK=1 "$1" 2>&1 | tee "$1.out" || return
    ! grep -q "^memobj:" "$1.out" && { [[ ! -f $1.txt ]] || diff "$1.txt" "$1.out"; }
}

for page in "$SOURCE/README" "$SOURCE"/docs/*.md; do
    awk -v stem="$scratch/$(basename "$page" .md)" '
        /^```c$/ { file = stem "-" ++count ".c"; fresh = 1; next }
        /^```cpp$/ { file = stem "-" ++count ".cpp"; fresh = 1; next }
        /^```text$/ && fresh { file = stem "-" count ".txt"; fresh = 0; next }
        /^```/ { file = ""; next }
        /^#/ && !file { fresh = 0 }
        file { print > file }' "$page"
done
cd "$scratch" || exit

# tutorial_up_to STEP: writes the tutorial's program as it is after that step, and all that it prints.
tutorial_up_to() {
    awk -v last="$1" '
        /^```c step$/ { steps++ }
        /^```/ { kind = kind ? "" : substr($0, 4); next }
        kind && steps + (kind == "c function") <= last { text[kind] = text[kind] $0 "\n" }
        END {
            split(text["c skeleton"], parts, /\n[^\n]*above this line[^\n]*\n/)
            print parts[1] "\n" text["c function"] parts[2] "\n" text["c step"] parts[3] >"tutorial.c"
            printf "%s", text["text"] >"tutorial.txt"
        }' "$SOURCE/docs/tutorial.md"
}

# The step that adds the kernel plants a mistake, and the checker must say what the tutorial shows.
tutorial_step_runs() {
    local wanted="" places='s/ at [^ ]*+0x[0-9a-f]*//g'
    tutorial_up_to "$1" && compile tutorial.c tutorial -Wno-unused-variable &&
        MEMOBJ_CHECK=0 ./tutorial | diff tutorial.txt - || return
    (($1 != 4)) || wanted=$(sed -n 's/^    \(memobj: \)/\1/p' "$SOURCE/docs/tutorial.md" | sed "$places")
    [[ $(MEMOBJ_CHECK=1 ./tutorial 2>&1 >/dev/null | sed "$places") == "$wanted" ]]
}

# is_drawn DESCRIPTOR: the tool prints each of the lines that the manual shows for it.
is_drawn() {
    awk -v command="    \$ memobj layout $1" '$0 == "" { shown = 0 } shown { print substr($0, 5) } $0 == command { shown = 1 }' \
        "$SOURCE/docs/layouts.md" >shown && [[ -s shown ]] && no_match -vxFf <("$BUILD/tools/memobj" layout "$1") shown
}

# Each link within the manual leads to a file, and to a heading if it names one.
links_lead_somewhere() {
    local page link file
    for page in "$SOURCE/README" "$SOURCE"/docs/*.md; do
        while read -r link; do
            file=${link%%#*}
            file=${file:+${page%/*}/$file}
            sed -n 's/^#* //p' "${file:-$page}" 2>/dev/null | tr 'A-Z ' a-z- | tr -cd 'a-z0-9_\n-' >anchors
            [[ -e ${file:-$page} ]] && { [[ $link != *"#"* ]] || grep -qx -- "${link#*#}" anchors; } ||
                ! echo "$page: $link" || return
        done < <(grep -oP '\]\(\K(?!https:)[^)]+' "$page")
    done
}

for program in "$scratch"/*.c; do
    check "$(basename "$program")" runs_as_shown "${program%.c}"
done
for ((step = 0; step <= $(grep -c '^```c step$' "$SOURCE/docs/tutorial.md"); step++)); do
    check "the tutorial, to step $step" tutorial_step_runs "$step"
done
while read -r desc; do
    check "the picture of $desc" is_drawn "$desc"
done < <(sed -n 's/^    \$ memobj layout //p' "$SOURCE/docs/layouts.md")
check "the links" links_lead_somewhere
cp "$SOURCE/tests/scripts/wrapper.cpp" .
for program in "$scratch"/*.cpp; do
    if [[ $CC == *musl* ]] || ! command -v g++ >/dev/null; then
        skip "$(basename "$program")" "there is no C++ compiler for this C library"
    else
        check "$(basename "$program")" runs_as_shown "${program%.cpp}"
    fi
done
finish
