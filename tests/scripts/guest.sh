#!/usr/bin/env bash
# The library in a host that has another locale, or that builds it with other flags.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
cd "$scratch" || exit

in_a_comma_locale() {
    compile "$SOURCE/tests/scripts/host.c" host && localedef -i de_DE -f UTF-8 ./de_DE.UTF-8 &&
        gives 0 "0,5 f32:1:pad=1+0:fill=0.25" env LOCPATH=. LC_ALL=de_DE.UTF-8 ./host
}

# Only the files that compute with floats are built again, as optimising all of them is slow.
built_with() {
    local compiler sources=("$SOURCE"/lib/kernels/{codecs_*,convert_scalar}.c)
    read -ra compiler <<<"$CC"
    "${compiler[@]}" "$@" -I"$SOURCE/include" -I"$SOURCE/lib" "$SOURCE/tests/scripts/host.c" "${sources[@]}" \
        "$BUILD/lib/.libs/libinternal.a" -pthread -lm -ldl -o fast && ./fast && MEMOBJ_ISA=scalar ./fast
}

if [[ $CC == *musl* ]]; then
    skip "a decimal comma" "musl has none"
elif [[ -f /usr/share/i18n/locales/de_DE ]]; then
    check "a decimal comma" in_a_comma_locale
else
    skip "a decimal comma" "the locales' sources are not installed"
fi
# The other builds cover this, and their objects need no runtime.
if [[ $CFLAGS != *-fsanitize* && $CFLAGS != *--coverage* ]]; then
    check "-Ofast" built_with -Ofast
fi
finish
