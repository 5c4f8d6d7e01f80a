#!/usr/bin/env bash
# Our private declarations against the real headers, and the real runtimes where there is no driver.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
cuda=$(echo "$PEERS"/targets/*-linux)

agrees() {
    $CC -std=c11 -fsyntax-only -I"$SOURCE/lib" -I"$SOURCE/include" "$SOURCE/tests/peers/headers/$1.c" "${@:2}"
}

# Every call is found by name, so the runtime itself gives the verdict, with or without a GPU.
loads() {
    env "MEMOBJ_${1^^}_LIBRARY=$2" "$BUILD/tools/memobj" devices | tee /dev/stderr |
        grep -E "^$1:0 |^$1 .*\(error (35|100), .+\)"
}

check "CUDA's header" agrees vendor -I"$cuda/include"
check "HIP's header" agrees vendor -DHIP -D__HIP_PLATFORM_AMD__
check "OpenCL's header" agrees opencl
check "DLPack's header" agrees dlpack -I"$PEERS/include"
check "CUDA's runtime" loads cuda "$cuda/lib/libcudart.so"
check "HIP's runtime" loads hip libamdhip64.so
finish
