#!/usr/bin/env bash
# What a user gets: the tarball, a clone, the installed tree, a vendored copy, and the ABI.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
library=$BUILD/lib/.libs/libmemobj.so
releases=(4047c85) # 1.0
cd "$scratch" || exit
awk '/^```/ { inside = $0 == "```c"; next } inside' "$SOURCE/README" >program.c
cp "$SOURCE/examples/prepack.c" .
cat >CMakeLists.txt <<'CMAKE'
cmake_minimum_required(VERSION 3.13)
project(user C)
find_package(memobj 1.0 REQUIRED)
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

# by_pkg_config PREFIX [OPTION FLAG]
by_pkg_config() {
    local flags
    read -ra flags < <(PKG_CONFIG_PATH=$1/lib/pkgconfig pkg-config --cflags --libs "${@:2:1}" memobj)
    cc program.c "${@:3}" "${flags[@]}" -o program && LD_LIBRARY_PATH=$1/lib runs ./program
}

# weights_by_pkg_config PREFIX [OPTION FLAG]
weights_by_pkg_config() {
    local flags
    read -ra flags < <(PKG_CONFIG_PATH=$1/lib/pkgconfig pkg-config --cflags --libs "${@:2:1}" memobj-weights)
    cc prepack.c "${@:3}" "${flags[@]}" -o prepack && LD_LIBRARY_PATH=$1/lib ./prepack m.safetensors &&
        gives 0 "s4:64x128" "$1/bin/memobj" list m.safetensors
}

by_cmake() {
    cmake -S . -B "$1/user" -DCMAKE_PREFIX_PATH="$1" && cmake --build "$1/user" &&
        "$1/user/prepack" && "$1/user/prepack_static" m.safetensors && runs "$1/user/shared" && runs "$1/user/static" && ! ldd "$1/user/static" | grep libmemobj
}

# Optimising is what takes the time, and the other jobs have done that.
install_from() {
    (cd "$1" && ./configure --prefix="$scratch/$1-installed" CFLAGS=-O1 && make -j "$(nproc)" install) &&
        rm -rf "$1"
}

unpack_tarball() {
    mkdir tarball && tar -xf "$(find "$BUILD" -maxdepth 1 -name 'libmemobj-*.tar.gz' | sort | tail -n 1)" \
        -C tarball --strip-components 1
}

clone() {
    git clone "file://$SOURCE" clone && (cd clone && autoreconf -i)
}

# One folder takes all of the objects, so no two sources may share a name.
vendored() {
    mkdir vendored && cp -r "$SOURCE/include" "$SOURCE/lib" vendored &&
        (cd vendored && cc -Iinclude -Ilib -c lib/*/*.c && cc -Iinclude ../program.c ./*.o -pthread -lm -ldl) &&
        runs vendored/a.out
}

# The program pads, and does no more.
links_only_what_it_uses() {
    cc -I"$SOURCE/include" program.c "$BUILD/lib/.libs/libmemobj.a" -pthread -lm -ldl -o lean && runs ./lean &&
        nm lean >symbols && grep -q mo_region_fill symbols &&
        ! grep -E ' mo_(reorder|job|pass|convert|transpose|copy_|kernels|with_scratch|arena|pack|search|cl|vendor|opencl|device_open)($|_)' symbols
}

# released_program_runs RELEASE: compiled with that release's headers, on today's library with a
# field added to each struct that can grow. AddressSanitizer sees a read or write past an old one.
released_program_runs() {
    rm -rf released grown && mkdir released grown && git -C "$SOURCE" archive "$1" include | tar -x -C released &&
        cp -r "$SOURCE/include" grown &&
        sed -i '/^    size_t struct_size;/,/^}/ s/^}/    void *added_later;\n}/' grown/include/memobj/*.h &&
        (cd grown && cc -fsanitize=address -Iinclude -I"$SOURCE/lib" -c "$SOURCE"/lib/*/*.c) &&
        cc -fsanitize=address -Ireleased/include "$SOURCE/tests/abi/1.0/program.c" grown/*.o -lm -o old && ./old &&
        cc -Ireleased/include "$SOURCE/tests/abi/1.0/program.c" "$library" -o old &&
        LD_LIBRARY_PATH=$(dirname "$library") ./old
}

exports_are_the_headers() {
    diff <(cat "$SOURCE"/include/memobj/*.h | tr '\n' ' ' | grep -oP 'MO_API [^(;#]*?\Kmo_\w+(?=\()' | sort) \
        <(nm -D --defined-only "$library" "$BUILD"/weights/.libs/libmemobj-weights.so |
            awk 'NF == 3 && $2 != "A" { sub(/@@MEMOBJ_.*/, "", $3); print $3 }' | sort)
}

# keeps_the_abi LIBRARY BASELINE
keeps_the_abi() {
    "$SOURCE/tests/abi/dump.sh" "$1" >now.abi &&
        abidiff --no-added-syms --suppressions "$SOURCE/tests/abi/opaque.ini" "$SOURCE/tests/abi/$2" now.abi
}

is_small() {
    strip -o stripped.so "$library" && wc -c stripped.so && (($(wc -c <stripped.so) < 1024 * 1024))
}

links_only_the_system() {
    ! readelf -d "$library" | grep NEEDED | grep -vE '\[(libc|libm|libpthread|libdl|ld-linux.*)\.so'
}

check "make distcheck" env MEMOBJ_SLOWDOWN=16 make -C "$BUILD" -j "$(nproc)" distcheck \
    DISTCHECK_CONFIGURE_FLAGS='"CFLAGS=-O1 -g1"'
check "unpack" unpack_tarball
sources=(tarball)
if git -C "$SOURCE" rev-parse HEAD >/dev/null 2>&1; then
    check "clone" clone
    sources+=(clone)
else
    skip "a clone" "this tree is not a git checkout"
fi
for from in "${sources[@]}"; do
    prefix=$scratch/$from-installed
    check "$from: install" install_from "$from"
    check "$from: pkg-config, shared" by_pkg_config "$prefix"
    check "$from: pkg-config, static" by_pkg_config "$prefix" --static -static
    check "$from: weights, shared" weights_by_pkg_config "$prefix"
    check "$from: weights, static" weights_by_pkg_config "$prefix" --static -static
    check "$from: CMake" by_cmake "$prefix"
    check "$from: the tool" gives 0 "memobj 1." "$prefix/bin/memobj" --version
    check "$from: its man page" test -s "$prefix/share/man/man1/memobj.1"
done
check "vendored" vendored
check "the device suite, with only cc" env CFLAGS=-O0 MEMOBJ_SLOWDOWN=50 "$SOURCE/run" device opencl:0 suite
check "a static link is lean" links_only_what_it_uses
for release in "${releases[@]}"; do
    if git -C "$SOURCE" cat-file -e "$release" 2>/dev/null; then
        check "a program built on $release" released_program_runs "$release"
    else
        skip "a program built on $release" "this tree has no such commit"
    fi
done
check "the exports are the headers' functions" exports_are_the_headers
check "the constants are kept" cc -fsyntax-only -I"$SOURCE/include" "$SOURCE/tests/abi/constants.c"
if [[ $(uname -m) == x86_64 ]]; then
    check "the ABI is kept" keeps_the_abi "$library" x86_64.abi
    check "and that of the weights library" keeps_the_abi "$BUILD/weights/.libs/libmemobj-weights.so" x86_64-weights.abi
else
    skip "the ABI" "the baseline is for x86-64"
fi
check "under 1 MiB" is_small
check "only system libraries" links_only_the_system
finish
