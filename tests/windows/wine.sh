#!/usr/bin/env bash
# The suites and the tool's tests, built with MinGW-w64 against the DLLs in BUILD, and run under Wine.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
export WINEPREFIX=$BUILD/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe=' LC_ALL=C.UTF-8 MEMOBJ_SLOWDOWN=10
cc=(x86_64-w64-mingw32-gcc -std=gnu11 -O1 -pthread -D__USE_MINGW_ANSI_STDIO=1 -I"$SOURCE/include")
tests=$SOURCE/tests
cd "$scratch" || exit
trap 'wineserver -k; rm -rf "$scratch"' EXIT

mkdir -p stubs/sys objects tools examples
touch stubs/{dlfcn,glob}.h stubs/sys/{mman,resource,wait}.h
cp "$BUILD"/{lib,weights}/.libs/*.dll "$YAJL"/bin/*.dll "$("${cc[@]}" -print-file-name=libwinpthread-1.dll)" \
    "$("${cc[@]}" -print-file-name=libgcc_s_seh-1.dll)" "$BUILD"/{tools,examples}/.libs/*.exe .

# Sources of several folders share names, so each object is named for its path.
build_suite() {
    # shellcheck disable=SC2016 # for the inner shell
    printf '%s\n' "$tests"/{layout,memory,quant,tensor,alloc,weights,windows}/*.c "$tests"/reorder/{cases,conversions,properties}.c \
        "$tests"/{device/conformance,exchange/dlpack,bare/runner}.c \
        "$tests"/support/{devices,fixtures,numbers,oracle,quant_trial,test,trial}.c |
        xargs -P "$(nproc)" -I {} bash -c '"${@:2}" -c "$1" -o "objects/${1//\//_}.o"' - {} "${cc[@]}" -O0 -w -DMO_HAVE_YAJL \
            -I"$tests" -I"$tests/bare" -Istubs -DSTANDIN='""' -include windows/posix.h &&
        "${cc[@]}" objects/*.o -Wl,--stack,8388608 "$BUILD"/{weights,lib}/.libs/*.dll.a -o suite.exe
}

exports_are_the_maps() {
    diff <(grep -ohP '^\s+\Kmo_\w+' "$SOURCE"/{lib,weights}/*.map | sort) \
        <(x86_64-w64-mingw32-objdump -p libmemobj*.dll | grep -oP '^\s+\[ *\d+\] \K\w+$' | sort)
}

traces() {
    MEMOBJ_TRACE=é.json wine network.exe && wine memobj.exe trace é.json --svg é.svg &&
        cmp é.svg "$SOURCE/docs/pictures/timeline.svg"
}

wineserver -p 2>/dev/null || { mkdir -p "$WINEPREFIX" && wineserver -p; }
check "Wine starts" wineboot -i </dev/null
check "the suite builds" build_suite
check "the exports are the maps' functions" exports_are_the_maps
echo id,lower,upper,size >q.csv
check "standard input is not overwritten" gives 2 overwrite wine cmd /c 'memobj.exe plan - --svg q.csv <q.csv'
check "a trace, with an accent in its path" traces

# The tool's own tests find it and the examples behind scripts of the same names.
for program in tools/memobj examples/{demo,prepack}; do
    printf '#!/bin/sh\nexec wine "%s/%s.exe" "$@"\n' "$scratch" "${program#*/}" >"$program"
    chmod +x "$program"
done
cp "$BUILD"/{memobj.pc,Makefile} .
finish >own.log
BUILD=$scratch MEMOBJ_WINE=1 "$tests/run-suites.sh" "cat own.log" "wine suite.exe" "$tests"/scripts/tool-{layout,plan,weights}.sh
