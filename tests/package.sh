#!/usr/bin/env bash
# What a user gets: the tarball, a clone, the installed tree, a vendored copy, and the ABI.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
library=$BUILD/lib/.libs/libmemobj.so weights_library=$BUILD/weights/.libs/libmemobj-weights.so
# Each is the name of a folder in tests/abi, and the commit that has its headers.
releases=(1.0:4047c85 1.1:1de118b 1.2:956f5ed)
prefix=$scratch/installed
cd "$scratch" || exit
awk '/^```/ { inside = $0 == "```c"; next } inside' "$SOURCE/README" >program.c
cp "$SOURCE/examples/prepack.c" .
cat >CMakeLists.txt <<'CMAKE'
cmake_minimum_required(VERSION 3.14...3.25)
project(user C)
if(FOLDER)
  add_subdirectory(${FOLDER} memobj)
elseif(TARBALL)
  include(FetchContent)
  FetchContent_Declare(memobj URL ${TARBALL})
  FetchContent_MakeAvailable(memobj)
else()
  find_package(memobj 1.0 REQUIRED)
endif()
add_executable(shared program.c)
target_link_libraries(shared memobj::memobj)
add_executable(static program.c)
target_link_libraries(static memobj::static)
add_executable(prepack prepack.c)
target_link_libraries(prepack memobj::weights)
add_executable(prepack_static prepack.c)
target_link_libraries(prepack_static memobj::weights_static)
CMAKE

runs() {
    gives 0 "1 2 3 0" "$@"
}

# by_pkg_config [OPTION FLAG]
by_pkg_config() {
    local flags
    read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs "${@:1:1}" memobj)
    cc program.c "${@:2}" "${flags[@]}" -o program && LD_LIBRARY_PATH=$prefix/lib runs ./program
}

# weights_by_pkg_config [OPTION FLAG]
weights_by_pkg_config() {
    local flags
    read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs "${@:1:1}" memobj-weights)
    cc prepack.c "${@:2}" "${flags[@]}" -o prepack && LD_LIBRARY_PATH=$prefix/lib ./prepack m.safetensors &&
        gives 0 "s4:64x128" "$prefix/bin/memobj" list m.safetensors
}

# by_cmake shared|static OPTION...: the first word says what memobj::memobj should turn out to be.
by_cmake() {
    rm -rf user && cmake -S . -B user -DCMAKE_C_FLAGS=-O0 "${@:2}" && cmake --build user --parallel "$(nproc)" &&
        user/prepack && user/prepack_static m.safetensors && runs user/shared && runs user/static &&
        ldd user/static user/prepack_static >libraries && no_match libmemobj libraries &&
        ldd user/shared >libraries && [[ $(grep -q libmemobj libraries && echo shared || echo static) == "$1" ]]
}

# The suites have run on the release build, so here they are only built, and the two quickest run.
# Nothing in this file is optimised, because that is what takes the time.
passes_distcheck() {
    MEMOBJ_SUITES="tests/weights.test $SOURCE/tests/scripts/tool-layout.sh" \
        make -C "$BUILD" -j "$(nproc)" distcheck DISTCHECK_CONFIGURE_FLAGS='--disable-static CFLAGS=-O0'
}

tarball() {
    find "$BUILD" -maxdepth 1 -name 'libmemobj-*.tar.gz' | sort -V | tail -n 1
}

# This is what lets the tarball's build stand for a clone's, and the other way round.
tarball_has_every_tracked_file() {
    tar -tf "$(tarball)" | cut -d / -f 2- >packed && git -C "$SOURCE" ls-files >tracked &&
        no_match -vxFf <(cat packed && printf '%s\n' .ci/run .gitignore README.md) tracked
}

clone() {
    git clone "file://$SOURCE" source && (cd source && autoreconf -i)
}

unpack_tarball() {
    mkdir source && tar -xf "$(tarball)" -C source --strip-components 1
}

# distcheck builds beside the sources, so this builds among them. They are then removed, so that
# nothing installed can lean on them.
install_in_place() {
    (cd source && ./configure --prefix="$prefix" CFLAGS=-O0 && make -j "$(nproc)" install) && rm -rf source
}

# It runs the manual's own commands. Each library's objects go into one folder, so no two of its
# sources may share a name.
vendored() (
    mkdir -p vendored/memobj && cp -r "$SOURCE"/{include,lib,weights} vendored/memobj &&
        cp prepack.c vendored/program.c && cd vendored &&
        sed -n '/^## Vendoring/,$ s/^    //p' "$SOURCE/docs/building.md" | sed 's/-O2//' | bash -ex &&
        ./a.out m.safetensors && cc -Imemobj/include ../program.c libmemobj.a -pthread -lm -ldl && runs ./a.out
)

# The program pads, and does no more.
links_only_what_it_uses() {
    cc -I"$SOURCE/include" program.c "$prefix/lib/libmemobj.a" -pthread -lm -ldl -o lean && runs ./lean &&
        nm lean >symbols && grep -q mo_fill_on_host symbols &&
        no_match -E ' mo_(reorder|job|pass|convert|transpose|copy_|kernels|scratch|plan|run|arena|pack|search|cl|vendor|opencl|device_open)($|_)' symbols
}

# Builds both libraries as a later release might be, with a field added to each struct that can
# grow. AddressSanitizer then sees a read or a write past the end of an older program's struct.
build_grown_libraries() {
    mkdir -p grown/weights && cp -r "$SOURCE/include" grown &&
        sed -i '/^    size_t struct_size;/,/^}/ s/^}/    void *added_later;\n}/' grown/include/memobj/*.h &&
        grep -q added_later grown/include/memobj/weights.h &&
        (cd grown && cc -fsanitize=address -Iinclude -I"$SOURCE/lib" -c "$SOURCE"/lib/*/*.c) &&
        (cd grown/weights && cc -fsanitize=address -I../include -DMO_HAVE_YAJL -c "$SOURCE"/weights/*.c)
}

# released_program_runs PROGRAM COMMIT: compiled with that commit's headers, it runs on the grown
# libraries and on today's shared ones, in a copy of the files that its release wrote.
released_program_runs() (
    mkdir -p "released/$2" && cd "released/$2" && git -C "$SOURCE" archive "$2" include | tar -x &&
        { [[ ! -d ${1%/*}/files ]] || cp "${1%/*}"/files/* .; } &&
        cc -fsanitize=address -Iinclude "$1" "$scratch"/grown/{.,weights}/*.o -lyajl -lm -o old && ./old &&
        cc -Iinclude "$1" "$weights_library" "$library" -o old &&
        LD_LIBRARY_PATH=${library%/*}:${weights_library%/*} ./old
)

exports_are_the_headers() {
    diff <(cat "$SOURCE"/include/memobj/*.h | tr '\n' ' ' | grep -oP 'MO_API [^(;#]*?\Kmo_\w+(?=\()' | sort) \
        <(nm -D --defined-only "$library" "$weights_library" |
            awk 'NF == 3 && $2 != "A" { sub(/@@MEMOBJ_.*/, "", $3); print $3 }' | sort)
}

# keeps_the_abi LIBRARY BASELINE
keeps_the_abi() {
    # Without debug information, abidiff would compare only the names.
    "$SOURCE/tests/abi/dump.sh" "$1" >now.abi && grep -q '<function-decl' now.abi &&
        abidiff --no-added-syms --suppressions "$SOURCE/tests/abi/opaque.ini" "$SOURCE/tests/abi/$2" now.abi
}

is_small() {
    strip -o stripped.so "$library" && wc -c stripped.so && (($(wc -c <stripped.so) < 1024 * 1024))
}

links_only_the_system() {
    readelf -d "$library" | grep NEEDED >needed && no_match -vE '\[(libc|libm|libpthread|libdl|ld-linux.*)\.so' needed
}

check "make distcheck" passes_distcheck
if git -C "$SOURCE" rev-parse HEAD >/dev/null 2>&1; then
    check "the tarball has every tracked file" tarball_has_every_tracked_file
    check "a clone" clone
else
    skip "a clone" "this tree is not a git checkout"
    check "the tarball" unpack_tarball
fi
check "install" install_in_place
check "pkg-config, shared" by_pkg_config
check "pkg-config, static" by_pkg_config --static -static
check "weights, shared" weights_by_pkg_config
check "weights, static" weights_by_pkg_config --static -static
check "CMake's find_package" by_cmake shared -DCMAKE_PREFIX_PATH="$prefix"
check "CMake's add_subdirectory" by_cmake static -DFOLDER="$SOURCE"
check "CMake's FetchContent" by_cmake shared -DTARBALL="$(tarball)" -DBUILD_SHARED_LIBS=ON
check "the tool" gives 0 "memobj 1." "$prefix/bin/memobj" --version
check "its man page" test -s "$prefix/share/man/man1/memobj.1"
check "vendored" vendored
check "the device suite, with only cc" env CFLAGS=-O0 MEMOBJ_SLOWDOWN=50 "$SOURCE/run" device opencl:0 suite
check "a static link is lean" links_only_what_it_uses
check "the libraries with grown structs" build_grown_libraries
for release in "${releases[@]}"; do
    version=${release%:*} commit=${release#*:}
    for program in "$SOURCE/tests/abi/$version"/*.c; do
        if git -C "$SOURCE" cat-file -e "$commit" 2>/dev/null; then
            check "${program##*/}, built on $version" released_program_runs "$program" "$commit"
        else
            skip "${program##*/}, built on $version" "this tree lacks the commit $commit"
        fi
    done
done
for script in "$SOURCE"/tests/abi/*/tool.sh; do
    check "${script#"$SOURCE"/}" "$script" "$BUILD/tools/memobj"
done
check "the exports are the headers' functions" exports_are_the_headers
check "the constants are kept" cc -fsyntax-only -I"$SOURCE/include" "$SOURCE/tests/abi/constants.c"
if [[ $(uname -m) == x86_64 ]]; then
    check "the ABI is kept" keeps_the_abi "$library" x86_64.abi
    check "and that of the weights library" keeps_the_abi "$weights_library" x86_64-weights.abi
else
    skip "the ABI" "the baseline is for x86-64"
fi
check "under 1 MiB" is_small
check "only system libraries" links_only_the_system
finish
