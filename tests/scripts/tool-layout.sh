#!/usr/bin/env bash
# `memobj layout`, and the tool's own options.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
memobj=$BUILD/tools/memobj

check "--help" gives 0 "memobj layout" "$memobj" --help
check "layout --help" gives 0 "TYPE:DIMS" "$memobj" layout --help
check "--version" gives 0 "memobj $(sed -n 's/^Version: //p' "$BUILD/memobj.pc")" "$memobj" --version
check "no command" gives 2 "Usage" "$memobj"
check "unknown command" gives 2 'unknown command "lay"' "$memobj" lay
check "no descriptor" gives 2 "one descriptor" "$memobj" layout
check "bad descriptor" gives 1 'unknown data type "f33"' "$memobj" layout f33:2
check "full disk" gives 1 "cannot write" bash -c "'$memobj' layout f32:2 >/dev/full"

blocked=(layout f32:1x17x2x2:nChw16c)
check "size" gives 0 "512 bytes" "$memobj" "${blocked[@]}"
check "strides" gives 0 "128, 64, 32, 16" "$memobj" "${blocked[@]}"
check "blocks" gives 0 "16 of dim 1" "$memobj" "${blocked[@]}"
check "padding share" gives 0 "240 bytes (46.9%)" "$memobj" "${blocked[@]}"
check "tail" gives 0 "#............... #..............." "$memobj" "${blocked[@]}"
check "halo" gives 0 $'oooo\n     4  o##o\n     8  o##o\n    12  oooo' \
    "$memobj" layout u8:2x2:pad=1+1,1+1:fill=128
check "gaps" gives 0 $'###--\n     5  ###' "$memobj" layout f32:2x3:strides=5,1
check "spare nibble" gives 0 "###." "$memobj" layout u4:3
check "scalar" gives 0 "8 bytes" "$memobj" layout f64:scalar
check "empty" gives 0 "0 bytes" "$memobj" layout f32:0x3
check "huge" gives 0 "more positions" "$memobj" layout f32:100000x3x1000x1000:nChw16c
check "huge broadcast" gives 0 "#" "$memobj" layout u8:1000000000x1000000000:strides=0,0
check "demo" gives 0 "release callback" "$BUILD/examples/demo"
finish
