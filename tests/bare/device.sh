#!/usr/bin/env bash
# The device suite and benchmark, with nothing but a C compiler: device.sh NAME [suite|bench]
set -eu -o pipefail
device=${1:?name a device, such as cuda:0} only=${2:-}
top=$(cd "$(dirname "$0")/../.." && pwd)
export BUILD=$top/build/bare
mkdir -p "$BUILD/lib/.libs"
cd "$BUILD"
read -ra cc <<<"${CC:-cc} -std=c11 -pthread ${CFLAGS:--O2} -w"
cc+=(-I"$top/include")
library=(-Llib/.libs "-Wl,-rpath,$BUILD/lib/.libs" -lmemobj -lm -ldl)

find "$top/lib" -name '*.c' -print0 |
    xargs -0 -P "$(getconf _NPROCESSORS_ONLN)" -n 4 "${cc[@]}" -I"$top/lib" -fPIC -fvisibility=hidden -c
"${cc[@]}" -shared ./*.o -o lib/.libs/libmemobj.so -lm -ldl
rm ./*.o
cc+=(-D_GNU_SOURCE -I"$top/tests" -I"$top/tests/bare" -DSTANDIN='""')

status=0
if [[ $only != bench ]]; then
    "${cc[@]}" "$top"/tests/bare/runner.c "$top"/tests/device/{conformance,kernels}.c \
        "$top"/tests/support/{device_trials,devices,fixtures,kernel_cases,numbers,oracle,quant_trial,test,trial}.c \
        "${library[@]}" -o suite
    MEMOBJ_TEST_DEVICE=$device ./suite || status=$?
fi
"${cc[@]}" "$top"/tests/bare/bench.c "$top"/tests/bench/{bench,device}.c "${library[@]}" -o bench
if [[ $only != suite ]]; then
    ./bench "$device"
    if python3 -c 'import torch' 2>/dev/null; then
        PYTHONPATH=$top/tests/peers python3 -B "$top/tests/bench/pytorch_device.py" "$device"
    else
        echo "skipped: the race with PyTorch (python3 does not have it)"
    fi
fi
exit "$status"
