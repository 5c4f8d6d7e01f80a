#!/usr/bin/env bash
# Fuzzes each parser for the given seconds. Corpora and failing inputs stay in build/fuzz.
# shellcheck source=tests/scripts/harness.sh
source tests/scripts/harness.sh
top=$PWD
flags=(-O1 -g -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all -I"$top/include"
    -I"$top/lib" -I"$top/tools" -I"$top/tests" -I"$top/weights" -DMO_HAVE_YAJL)
mkdir -p build/fuzz/{desc,plan,safetensors,gguf,npy}
cd build/fuzz || exit

seed=0
while read -r text; do
    ((++seed))
    printf '%s' "$text" >"desc/seed-$seed"
done <<'SEEDS'
f32:1x3x8x8:nChw16c
uint4:3 X 5:strides=-7,1:spare=keep
u8:1x17x2x2:nhwc:pad=0+0,0+0,1+1,1+1:fill=128
c64:2,2:pad=1+0,0+2:fill=-inf+1e3i
s8:17x3x3x3:OIhw4i16o4i
f64:scalar
q4_0:2x64:strides=-96,1
SEEDS
printf 'id,lower,upper,size\na,0,2,8\n"b""",1,3,4.0\n=c,2,4,1.5E+01\n' >plan/seed-1
printf 'buffer,start,end,size,gaps,offset\na,0,2,1e+05,1-2,24\nb,1,1,3,,\n' >plan/seed-4
printf 'title\r\nSize;ID;upper;lower;alignment;x\r\n;;\r\n8;"a\nb";2;0;4;\r\n' >plan/seed-2
printf '\xEF\xBB\xBFid\tlower\tupper\tsize\n\xF0\x9F\x98\x80\t0\t1\t1\n' | iconv -t UTF-16LE -f UTF-8 >plan/seed-3

header='{"__metadata__":{"k":"7","memobj.version":"1","memobj.value.k":"020000000700","memobj.desc.p":"s4:2x3:aB2b"},'
header+='"p":{"dtype":"U8","shape":[4],"data_offsets":[0,4]},"t":{"dtype":"F16","shape":[2,1],"data_offsets":[4,8]}}'
printf '\0\1\0\0\0\0\0\0%-256s\1\1\1\1abcd' "$header" >safetensors/seed-1
echo '{"metadata": {"total_size": 8}, "weight_map": {"t": "a.safetensors"}}' >safetensors/seed-2
printf '\x93NUMPY\1\0\x46\0%-70sabcdefghijkl' "{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3), }" >npy/seed-1
{
    printf 'GGUF\3\0\0\0\1\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0'
    printf '\1\0\0\0\0\0\0\0k\x09\0\0\0\x08\0\0\0\1\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0v'
    printf '\1\0\0\0\0\0\0\0t\1\0\0\0\x20\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0\0\0\0\0%37s' ''
} >gguf/seed-1

mkdir -p config checkpoints
configs=('"quant_method":"gptq","bits":4,"group_size":8,"desc_act":false' '"quant_method":"awq","bits":4,"group_size":8'
    '"quant_method":"fp8","weight_block_size":[2,2]'
    '"quant_method":"compressed-tensors","config_groups":{"g":{"weights":{"num_bits":4,"symmetric":false,"group_size":1}}}'
    '"quant_method":"compressed-tensors","config_groups":{"g":{"weights":{"num_bits":4,"type":"float","group_size":16}}}'
    '"quant_method":"mxfp4"')
# Each is a name, a type, a shape and a size. The data is all zeros, but for weight_shape's 1 x 1.
tensors=('qweight I32 1,8 32 qzeros I32 1,1 4 scales F16 1,8 16 g_idx I32 8 32' 'qweight I32 8,1 32 qzeros I32 1,1 4 scales F16 1,8 16'
    'weight F8_E4M3 3,2 6 weight_scale_inv F32 2,1 8'
    'weight_shape I32 2 8 weight_packed I32 1,1 4 weight_scale BF16 1,1 2 weight_zero_point I32 1,1 4'
    'weight_global_scale F32 1 4 weight_packed U8 2,8 16 weight_scale F8_E4M3 2,1 2' 'a_blocks U8 1,1,16 16 a_scales U8 1,1 1')
for i in "${!configs[@]}"; do
    echo "{\"dtype\":Infinity,\"text_config\":{\"a\":[]},\"quantization_config\":{${configs[i]}}}" >"config/seed-$i"
    header="{\"__metadata__\":{\"quantization_config\":\"{${configs[i]//\"/\\\"}}\"}" end=0
    while read -r name type shape size; do
        header+=",\"$name\":{\"dtype\":\"$type\",\"shape\":[$shape],\"data_offsets\":[$end,$((end += size))]}"
    done < <(xargs -n 4 <<<"${tensors[i]}")
    printf '\0\2\0\0\0\0\0\0%-512s\1\0\0\0\1' "$header}" >"checkpoints/seed-$i"
    truncate -s $((520 + end)) "checkpoints/seed-$i"
done

# fuzz NAME SECONDS [SOURCE...]
fuzz() {
    clang "${flags[@]}" -fsanitize=fuzzer "$top/tests/fuzz/$1.c" "${@:3}" ./*.o -lm -o "fuzz-$1" &&
        run_on "$1" "$2" "$1"
}

# run_on PROGRAM SECONDS CORPUS
run_on() {
    "./fuzz-$1" -max_total_time="$2" -timeout=25 -max_len=1200 "$3"
}

rm -f ./*.o
check "compile" clang "${flags[@]}" -O0 -fsanitize=fuzzer-no-link -c "$top"/lib/*/*.c
check "descriptor text" fuzz desc "$1"
check "plan files" fuzz plan "$1" "$top"/tools/plans/{csv,numbers,plan_file,plan_svg,svg}.c \
    "$top"/tools/common/{system_posix,terminal}.c
check "compile the readers" clang "${flags[@]}" -fsanitize=fuzzer "$top/tests/fuzz/weights.c" "$top"/weights/*.c \
    ./*.o -lyajl -lm -o fuzz-weights
for format in safetensors gguf npy config checkpoints; do
    check "$format" run_on weights "$1" "$format"
done
finish
