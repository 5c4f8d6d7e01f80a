#!/usr/bin/env bash
# `memobj list`, `show`, `diff` and `convert`.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
memobj=$BUILD/tools/memobj
cd "$scratch" || exit

# npy FILE DESCR FORTRAN SHAPE: the data comes from standard input.
npy() {
    local header="{'descr': '$2', 'fortran_order': $3, 'shape': $4}"
    { printf '\x93NUMPY\1\0\x76\0%-117s\n' "$header" && cat; } >"$1"
}

printf '\1\2\3\4\5\xfa' | npy small.npy '|i1' True '(2, 3)'
printf '\1\3\5\2\4\xfb' | npy near.npy '|i1' False '(2, 3)'
printf '\0\x7e\0\x7c\0\xc1' | npy $'caf\xc3\xa9\e[2J.npy' '<f2' False '(3,)'
printf abcd | npy text.npy '|S2' False '(2,)'

check "the example" gives 0 "s4:64x128:BA16a64b2a, mapped, 64-byte aligned" "$BUILD/examples/prepack" m.gguf
check "list" gives 0 "weight  s4:64x128:BA16a64b2a" "$memobj" list m.gguf
check "list: the total" gives 0 "gguf, 2 tensors, 4608 bytes" "$memobj" list m.gguf
check "list: metadata" gives 0 "general.alignment  64" "$memobj" list m.gguf
check "list: a type that we lack" gives 0 "only as bytes" "$memobj" list text.npy
check_on_posix "list: a name stays text" gives 0 $'caf\xc3\xa9\\x1b[2J ' "$memobj" list caf*.npy
cp small.npy résumé.npy
check "list: a path with an accent" gives 0 "résumé  " "$memobj" list résumé.npy
check "list: no file" gives 2 "one FILE" "$memobj" list
check "list: an unknown option" gives 2 "unknown option --xml" "$memobj" list --xml m.gguf
check "list: a bad file" gives 1 "it is not safetensors" "$memobj" list "$SOURCE/LICENSE"

check "show" gives 0 $'[[ 1  3  5]\n [ 2  4 -6]]\nmin -6, max 5' "$memobj" show small.npy
check_on_posix "show: not finite" gives 0 $'min -2.5, max -2.5\n1 NaN, 1 infinite' "$memobj" show caf*.npy
printf '\5\0\0\0\0\0\0\x80\1\0\0\0\0\0\0\0' >sixteen
npy s64.npy '<i8' False '(2,)' <sixteen
npy u64.npy '<u8' False '(2,)' <sixteen
check "show: u64, exactly" gives 0 "min 1, max 9223372036854775813" "$memobj" show u64.npy
check "show: s64, exactly" gives 0 "min -9223372036854775803, max 1" "$memobj" show s64.npy
check "show: by name" gives 0 "min -7, max 7" "$memobj" show m.gguf weight
check "show: which?" gives 2 "name one" "$memobj" show m.gguf
check "show: no such name" gives 1 'no tensor "-x"' "$memobj" show m.gguf -- -x

check "diff" gives 1 "1 of 6 elements differ, at most by 1, at [1, 2]" "$memobj" diff small.npy near.npy
check "diff: --atol" gives 0 "1 the same, 0 different" "$memobj" diff --atol 1 small.npy near.npy
check "diff: --rtol" gives 0 "1 the same" "$memobj" diff small.npy near.npy --rtol=0.21
check "diff: a decimal comma" gives 2 "such as 1e-3" "$memobj" diff --atol 0,1 small.npy near.npy
check "diff: other dims" gives 1 "s8:2x3:ba against |S2:2" "$memobj" diff small.npy text.npy
check "diff: other names" gives 1 "scales: only in m.gguf" "$memobj" diff small.npy m.gguf
check "diff: bytes" gives 0 "1 the same" "$memobj" diff text.npy text.npy
check "diff: no file" gives 2 "cannot open" "$memobj" diff small.npy none

# converts TEXT IN OUT OPTION...: the values stay, and the listing has the text.
converts() {
    cp "$2" before && "$memobj" convert "${@:2}" && "$memobj" diff before "$3" &&
        gives 0 "$1" "$memobj" list "$3"
}
check "convert: Fortran order" converts "s8:2x3 " small.npy small.gguf
check "convert: a layout" converts "s8:2x3:aB4b" small.gguf small.gguf --layout aB4b
check "convert: a type keeps the layout" converts "f32:2x3:aB4b" small.gguf small.gguf --match 's*' --type f32
check "convert: to .npy" converts "f32:2x3 " small.gguf back.npy
check "convert: what we lack" converts "|S2:2" text.npy copy.npy
"$memobj" convert m.gguf codes.gguf --only weight &>/dev/null
check "convert: later patterns win" converts "weight  f32:64x128 " codes.gguf n.gguf --match '*' --type f64 \
    --match 'w*' --layout ab --type f32
check "convert: passed over" gives 1 "small is passed over" "$memobj" convert small.npy n.gguf --match '*' --type q8_0
check "convert: no match" gives 1 "no tensor matches x*" "$memobj" convert m.gguf o.gguf --match 'x*' --type f32
check "convert: a pattern comes first" gives 1 "needs a --type" "$memobj" convert m.gguf o.gguf --type f32 --match '*'
check "convert: an unknown type" gives 2 'unknown data type "f33"' "$memobj" convert m.gguf o.gguf --type f33
check "convert: only a source" gives 1 "only a source" "$memobj" convert codes.gguf o.gguf --match weight --type iq4_nl
check "convert: what we lack, elsewhere" gives 1 "only be kept in .npy" "$memobj" convert text.npy o.gguf
check "convert: a failure writes nothing" test ! -e o.gguf
check "convert: --only" gives 0 "metadata is left out" "$memobj" convert m.gguf o.npy --only 'sc*'
check "convert: --only, twice" converts "2 tensors" m.gguf n.gguf --only 'sc*' --only weight
check "convert: no blocks in .npy" gives 1 "no blocked layout" "$memobj" convert small.npy o.npy --layout aB4b
check "convert: what we lack stays" gives 1 "a type that we lack (|S2)" "$memobj" convert text.npy o.npy --type f32
printf abc | npy cut.npy '|S2' False '(2,)'
check "what we lack, cut short" gives 1 "132" "$memobj" list cut.npy

# 100000 and -0.5, under a name of llama.cpp's.
wide=blk.0.ssm_conv1d.weight.npy
printf '\0\x50\xc3\x47\0\0\0\xbf' | npy $wide '<f4' False '(1, 2)'
check "convert: past the range" gives 0 "which f16 cannot all hold (1 out" "$memobj" convert $wide o.npy --type f16
check "convert: not over the input" gives 1 "write another file" "$memobj" convert $wide $wide --type f16

# refuses TEXT ARGUMENT...: convert fails with the text, and every file stays as it was.
refuses() {
    local before
    before=$(find . -type f ! -name check.log -exec cksum {} +)
    gives 1 "$1" "$memobj" convert "${@:2}" && [[ $(find . -type f ! -name check.log -exec cksum {} +) == "$before" ]]
}

# loses TEXT DESCR COUNT BYTES TYPE: a note for another file, and a refusal in place.
loses() {
    printf '%b' "$4" | npy lossy.npy "$2" False "($3,)"
    "$memobj" convert lossy.npy lossy.gguf && refuses "$1" lossy.gguf lossy.gguf --match lossy --type "$5" &&
        gives 0 "$1" "$memobj" convert lossy.gguf other.gguf --match lossy --type "$5"
}
check "loss: -1 to u16" loses "(1 out of range)" '<i4' 1 '\xff\xff\xff\xff' u16
check "loss: 128 to s8" loses "(1 out of range)" '<i4' 1 '\x80\0\0\0' s8
check "loss: 3.4e38 to bf16" loses "(1 out of range)" '<f4' 1 '\x9e\xc9\x7f\x7f' bf16
check "loss: infinity to f8_e4m3" loses "(1 infinite)" '<f2' 1 '\0\x7c' f8_e4m3
check "loss: NaN to s8" loses "(1 NaN)" '<f2' 2 '\0\x7e\0\x3c' s8
check "loss: infinity in a block" loses "(31 out of range)" '<f2' 32 \
    "\\0\\x7c$(printf '\\0\\x3c%.0s' {1..31})" q4_0
check "loss: all zeros" loses "(2 so small" '<f4' 2 '\x5f\x70\x89\x30\x8f\x28\x4e\x31' f16
check "convert: which stays" gives 0 "max 100000" "$memobj" show $wide
check "convert: no scale" gives 0 "with no scale" "$memobj" convert $wide o.npy --type s32
check "convert: what llama.cpp needs" gives 0 "stays f32 for llama.cpp" "$memobj" convert $wide p.gguf --type bf16
check "convert: unless it is named" gives 0 "only its bytes" "$memobj" convert $wide p.gguf --match "${wide%.npy}" \
    --type f8_e5m2

# number BYTES VALUE: little-endian.
number() {
    local i
    for ((i = 0; i < $1; i++)); do printf '%b' "\\x$(printf %02x $(($2 >> 8 * i & 255)))"; done
}

text() {
    number 8 ${#1} && printf %s "$1"
}

# gguf FILE DATA_BYTES ITEM...: KEY=NUMBER is a u32, and NAME:TYPE:LENGTH:OFFSET is a vector. The
# data is as many ones, and then zeros up to the alignment.
gguf() {
    local item keys=0 alignment=32 name type length offset
    for item in "${@:3}"; do [[ $item != *=* ]] || ((++keys)); done
    {
        printf GGUF && number 4 3 && number 8 $(($# - 2 - keys)) && number 8 $keys
        for item in "${@:3}"; do
            [[ $item != general.alignment=* ]] || alignment=${item#*=}
            IFS=: read -r name type length offset <<<"$item"
            if [[ $item == *=* ]]; then
                text "${item%=*}" && number 4 4 && number 4 "${item#*=}"
            else
                text "$name" && number 4 1 && number 8 "$length" && number 4 "$type" && number 8 "$offset"
            fi
        done
    } >"$1"
    truncate -s "%$alignment" "$1" && head -c "$2" /dev/zero | tr '\0' '\1' >>"$1" && truncate -s "%$alignment" "$1"
}

# spares NOTE TYPES OPTIONS ITEM...: a GGUF of those items is converted to these types, in order.
spares() {
    local options
    read -ra options <<<"$3"
    gguf spared.gguf 512 "${@:4}" && gives 0 "$1" "$memobj" convert spared.gguf other.gguf "${options[@]}" &&
        gives 0 "$2" paste -sd ' ' <("$memobj" list other.gguf | grep -oP ' \K\w+(?=:\d)')
}
vectors=(0:32:{0,128,256,384})
check "spared: fp8 and its scales" spares "the scales beside" "f8_e4m3 f32 bf16 bf16" "--match * --type bf16" \
    a.weight:43:128:0 "a.weight_scale_inv:${vectors[1]}" "a.bias:${vectors[2]}" "b.weight:${vectors[3]}"
check "--only: parting codes from scales" gives 0 "need their scales" "$memobj" convert spared.gguf other.gguf --only '*.weight'
check "--only: a pattern that matches nothing" gives 0 "no tensor matches --only x" "$memobj" convert spared.gguf other.gguf \
    --only x --only '*'
check "--only: in place" gives 0 "deletes 3 of" "$memobj" convert spared.gguf spared.gguf --only b.weight
check "spared: even by name" spares "a.scales stays f32" "s8 f32 f32 f32" "--match a.scales --type f16" \
    a.qweight:24:128:0 "a.scales:${vectors[1]}" "a.qzeros:${vectors[2]}" "a.bias:${vectors[3]}"
check "spared: scales under the codes' name" spares "2 more codes" "s8 f32 f32 f16" "--match * --type f16" \
    w:24:128:0 "w.absmax:${vectors[1]}" "w.quant_map:${vectors[2]}" "v:${vectors[3]}"
check "spared: not a norm called scale" spares "" "f16 f16 f16 f16" "--match * --type f16" \
    a.mask:24:128:0 "norm.scale:${vectors[1]}" "norm.bias:${vectors[2]}" "logit_scale:${vectors[3]}"
check "spared: a norm under a wildcard" spares "for llama.cpp" "f32 q8_0 f32 f32" "--match output* --type q8_0" \
    "output_norm.weight:${vectors[0]}" "outputs:${vectors[1]}" "a:${vectors[2]}" "b:${vectors[3]}"
check "spared: any vector of a model" spares "3 more stay" "f32 f32 f32 f16" "--match * --type f16 --match d --type f16" \
    general.architecture=1 "a:${vectors[0]}" "b:${vectors[1]}" "c:${vectors[2]}" "d:${vectors[3]}"

head -c 8 /dev/zero | npy unsigned.npy '<u2' False '(4,)'
head -c 8 /dev/zero | npy deep.npy '|i1' False '(2, 2, 2, 1, 1)'
cat small.npy near.npy >two.npy
check "note: a type that the format lacks" gives 0 "only its bytes" "$memobj" convert unsigned.npy other.gguf
check "note: a rank that it lacks" gives 0 "only its bytes" "$memobj" convert deep.npy other.gguf
check "note: no architecture" gives 0 "llama.cpp cannot use it" "$memobj" convert small.npy other.gguf
check "note: none for a copy" test -z "$("$memobj" convert m.gguf other.gguf 2>&1 >/dev/null)"
check "note: a layout that .npy lacks" gives 0 "saved row-major" "$memobj" convert deep.npy o.npy --layout acbde
check "convert: Fortran order, if asked" converts "s8:2x3:ba" near.npy o.npy --layout ba
check "a second array: a note" gives 0 "first array" "$memobj" convert two.npy o.npy
check "a second array: not in place" refuses "first array" two.npy two.npy
check "a second array: diff says so" gives 0 "first array" "$memobj" diff two.npy small.npy
gguf unknown.gguf 100 a:99:256:0
head -c -64 unknown.gguf >cut.gguf
check "an unknown type: cut short" gives 0 "cannot be checked" "$memobj" list cut.gguf
check "an unknown type: converted" gives 0 "cannot be checked" "$memobj" convert cut.gguf other.gguf

gguf aligned.gguf 100 general.alignment=256 a:99:256:0
check "an unknown type: another alignment" gives 0 "1 the same" "$memobj" diff unknown.gguf aligned.gguf
check "an unknown type: fewer bytes" gives 1 "36 of 128 bytes differ, the first at [64]" "$memobj" diff unknown.gguf cut.gguf
printf '%8s' {1..6} | npy dates.npy '<M8[s]' False '(2, 3)'
printf '%8s' {1..6} | npy scrambled.npy '<M8[s]' True '(2, 3)'
printf '%8s' 1 4 2 5 3 6 | npy columns.npy '<M8[s]' True '(2, 3)'
check "diff: the same bytes in another order" gives 1 "4 of 48 bytes differ" "$memobj" diff dates.npy scrambled.npy
check "diff: the same values in another order" gives 0 "1 the same" "$memobj" diff columns.npy dates.npy

parts=(split-0000{1,2}-of-00002.gguf)
gguf "${parts[0]}" 0 split.no=0 split.count=2
gguf "${parts[1]}" 32 split.no=1 split.count=2 a:0:8:0
ln "${parts[0]}" linked.gguf
check "shards: a split GGUF converts" gives 0 "" "$memobj" convert "${parts[1]}" whole.gguf
check "shards: not onto a part" refuses "one of the 2 files" "${parts[@]}"
check "shards: not onto the part that was named" refuses "one of the 2 files" "${parts[1]}" "./${parts[1]}"
check "shards: not onto a part by another name" refuses "one of the 2 files" "${parts[1]}" linked.gguf
check "shards: not onto another model's" refuses "named as a shard" m.gguf "${parts[0]}"
check "shards: a new one is fine" gives 0 "" "$memobj" convert m.gguf new-00001-of-00002.gguf

# sets TEXT ARGUMENT...: after these options, the metadata of a GGUF has the text.
sets() {
    "$memobj" convert keys.gguf other.gguf "${@:2}" && gives 0 "$1" "$memobj" list other.gguf
}
gguf keys.gguf 0 a=1 b=2
check "--set: an old key" sets $'b  2\na  7' --set a=7
check "--set: the last counts, and a new key" sets "c  0.5" --set c=1 --set c=0.5
check "--set: a name is text" sets 'general.name  "12"' --set general.name=12
check "--set: so are quotes" sets 'a  "1=2"' --set 'a="1=2"'
check "--unset" sets $'bytes\n\nb  2' --unset a
check "--unset: no such key" gives 0 "no key x" "$memobj" convert keys.gguf other.gguf --unset x
check "--set: out of the key's type" gives 2 "of type u32" "$memobj" convert keys.gguf other.gguf --set a=-1
check "--set: no value" gives 2 "KEY=VALUE" "$memobj" convert keys.gguf other.gguf --set a
check "--threads" gives 2 "from 1 to" "$memobj" convert keys.gguf other.gguf --threads 0
check "an old abbreviation" gives 0 "" "$memobj" convert small.npy o.npy --m '*' --t f32
check "the closing line" gives 0 "wrote o.npy: 134 bytes -> 152 bytes (113%), 1 of 1" "$memobj" convert small.npy o.npy \
    --match '*' --type f32
check "--dry-run" gives 0 $'small: s8:2x3:ba -> f32:2x3:ba, 24 bytes\nwould write dry.npy' "$memobj" convert small.npy dry.npy \
    --match '*' --type f32 --dry-run
check "--dry-run: writes nothing" test ! -e dry.npy
check "--max-shard-size" gives 0 "2 files" "$memobj" convert m.gguf cut.gguf --max-shard-size 4KiB
check "--max-shard-size: the same values" gives 0 "2 the same" "$memobj" diff m.gguf cut-00001-of-00002.gguf
check "--max-shard-size: no size" gives 2 "such as 5GB" "$memobj" convert m.gguf o.gguf --max-shard-size 5,5GB
check "--scheme: unknown" gives 2 "fp8-block" "$memobj" convert m.gguf o.gguf --scheme fp8
check "diff: the measures" gives 1 "relative RMS error 0.1118, cosine 0.996" "$memobj" diff small.npy near.npy

# The input is a hole of 16 GiB, and the signal follows the first note. A shell's background job
# ignores SIGINT, so timeout stands between, and passes the signal on.
is_interrupted() {
    : | npy huge.npy '<f4' False '(65536, 65536)' && truncate -s +16G huge.npy && echo old >kept.gguf && mkfifo notes || return
    timeout --preserve-status 600 "$memobj" convert huge.npy kept.gguf --type q4_k --threads 1 2>notes &
    { read -r && kill -INT $! && grep "no file has changed"; } <notes || return
    wait $!
    [[ $? == 130 && $(cat kept.gguf) == old ]]
}
if (($(getconf LONG_BIT) == 64)); then check_on_posix "Ctrl-C leaves the old file" is_interrupted; else skip "Ctrl-C" "it maps 16 GiB"; fi
rm -f huge.npy notes

if grep -q 'MO_HAVE_YAJL' "$BUILD/Makefile"; then
    check "convert: to safetensors" converts "s4:64x128:BA16a64b2a" m.gguf m.safetensors
    mkdir model
    for name in small near; do "$memobj" convert $name.npy model/$name.safetensors >/dev/null; done
    cp model/small.safetensors net-00001-of-00002.safetensors
    cp model/near.safetensors net-00002-of-00002.safetensors
    index=model/model.safetensors.index.json
    echo '{"weight_map": {"small": "small.safetensors", "near": "near.safetensors"}}' >$index
    check "shards: not onto the index's" refuses "one of the 3 files" $index model/../model/near.safetensors
    check "shards: not onto one that an index lists" refuses "one of the 3 files" model/{small,near}.safetensors
    check "shards: not onto the shell's second word" refuses "named as a shard" net-*
    mkdir parted
    for name in weight scales; do "$memobj" convert m.gguf parted/$name.safetensors --only $name &>/dev/null; done
    echo '{"weight_map": {"weight": "weight.safetensors", "scales": "scales.safetensors"}}' >parted/index.json
    check "spared: scales in another shard" gives 0 "weight stays s4" "$memobj" convert parted/weight.safetensors \
        other.safetensors --match '*' --type f32
    gguf norms.gguf 64 general.architecture=1 norm:0:16:0
    "$memobj" convert norms.gguf norms.safetensors --type f16 &>/dev/null
    check "note: narrow norms" gives 0 "needs vectors in f32" "$memobj" convert norms.safetensors other.gguf
    check "--json" gives 0 '"descriptor": "s4:64x128:BA16a64b2a"' "$memobj" list --json m.safetensors
    check "--json: a number" gives 0 '"general.alignment": 64' "$memobj" list --json m.safetensors
    check_on_posix "--json: a name stays text" gives 0 '"caf\u00E9\u001B[2J"' "$memobj" list --json caf*.npy
    head -c 1024 /dev/zero | tr '\0' '\77' | npy a.weight.npy '<f4' False '(2, 128)'
    check "--scheme" gives 0 "1 of 1 tensors changed, 2 files" "$memobj" convert a.weight.npy int4 --scheme int4-g128
    check "list: values" gives 0 "scaled in groups of 1x128, compressed-tensors" "$memobj" list int4
    check "list: --stored" gives 0 "a.weight_packed  s32:2x16" "$memobj" list --stored int4
    check "--json: a scaled object" gives 0 '"scaled_objects"' "$memobj" list --json int4
    check "show: values" gives 0 "min 0.747" "$memobj" show int4
    check "show: a component" gives 0 "max 128" "$memobj" show int4 a.weight_shape
    check "diff: values" gives 0 "1 the same" "$memobj" diff int4 a.weight.npy
    check "diff: --json" gives 1 '"relative_rms": 0.1118' "$memobj" diff --json small.npy near.npy
    check "spared: a component" gives 0 "a part of a.weight" "$memobj" convert int4 other --match '*scale' --type f16
    sed -i s/128/64/ int4/config.json
    check "a config that does not fit" gives 1 "should be 2x2, by int4/config.json" "$memobj" list int4
    check "which is a note for a file" gives 0 "taken as stored" "$memobj" list int4/model.safetensors
else
    check "safetensors says what to install" gives 1 libyajl-dev "$memobj" convert m.gguf m.safetensors
    check "--json says what to install" gives 1 libyajl-dev "$memobj" list --json m.gguf
fi
finish
