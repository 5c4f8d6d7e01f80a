#!/usr/bin/env bash
# tool.sh MEMOBJ: a script for the tool of release 1.1, where it passes. It uses every command and
# option, on the files that 1.1 wrote. Only output that is meant for programs is compared whole.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
memobj=$1
cp "$SOURCE"/tests/abi/1.1/files/* "$scratch"
cd "$scratch" || exit

# prints TEXT COMMAND...: it succeeds, and its standard output is exactly the text.
prints() {
    "${@:2}" >output && diff <(echo "$1") output
}

# json_has FILE TEXT: the listing holds the text, once its white space is removed.
json_has() {
    "$memobj" list --json "$1" | tr -d ' \n' | grep -F "$2"
}

draws() {
    rm -f picture.svg && "$@" --svg picture.svg && grep -q '<svg' picture.svg
}

check "--version" gives 0 "memobj 1." "$memobj" --version
check "--help" gives 0 "convert" "$memobj" --help
check "a command's --help" gives 0 "--layout" "$memobj" convert --help
check "devices" gives 0 "cpu" "$memobj" devices
check "layout" gives 0 "###." "$memobj" layout u8:3:A4a

check "trace" gives 0 "1508 bytes at step 3 (1408 owned, 0 adopted, 100 borrowed)" "$memobj" trace trace.json
check "trace --device --plan" prints $'id,lower,upper,size\ninput,0,5,256\nhidden,1,7,1024\nu8:100#2,2,4,128\noutput,6,8,64' \
    "$memobj" trace trace.json --device cpu --plan -
check "trace --svg" draws "$memobj" trace trace.json

printf 'id,lower,upper,size,offset\na,0,2,3,8\nb,1,3,9,\n' >buffers.csv
check "plan, with each option" prints $'id,lower,upper,size,offset\na,0,2,3,8\nb,1,3,9,12' \
    "$memobj" plan --keep-offsets --alignment 4 --capacity 21 --effort=1000 buffers.csv
check "plan that does not fit" gives 1 "" "$memobj" plan - --capacity 11 <buffers.csv
check "plan --svg" draws "$memobj" plan buffers.csv

for model in model.safetensors model.gguf; do
    check "list $model" gives 0 "s4:5x6:BA2a4b2a" "$memobj" list "$model"
    check "list --json $model" json_has "$model" \
        '"name":"plain","descriptor":"f32:2x3","stored_type":"F32","dims":[2,3],"size":24'
    check "list --json $model, metadata" json_has "$model" '"tokens":["<s>","","b"]'
    check "show $model" gives 0 $'[[ 1  4  7]\n [10 13 16]]' "$memobj" show "$model" halo
done
check "show, with no name" gives 0 "min -300, max 305" "$memobj" show columns.npy

check "diff" "$memobj" diff model.safetensors model.gguf
check "diff of files that differ" gives 1 "" "$memobj" diff rows.npy columns.npy
check "diff of a missing file" gives 2 "" "$memobj" diff rows.npy none.npy

check "convert" "$memobj" convert model.gguf copy.safetensors
check "convert keeps the values" "$memobj" diff model.gguf copy.safetensors
check "convert --type" "$memobj" convert rows.npy halves.npy --type f16
check "convert gives that type" json_has halves.npy '"descriptor":"f16:2x3"'
check "convert --only --match --type --layout" "$memobj" convert model.safetensors part.gguf --only plain \
    --only 'q8*' --match 'pl*' --type bf16 --layout aB4b
check "convert gives that descriptor" json_has part.gguf '"name":"plain","descriptor":"bf16:2x3:aB4b"'
check "convert over its input" "$memobj" convert columns.npy columns.npy --match '*' --type f32
check "convert with rounding" "$memobj" convert columns.npy rounded.gguf --match '*' --type bf16
check "diff sees the rounding" gives 1 "" "$memobj" diff columns.npy rounded.gguf
check "diff --atol" "$memobj" diff --atol 1 columns.npy rounded.gguf
check "diff --rtol" "$memobj" diff --rtol=1e-2 columns.npy rounded.gguf
check "an unknown option" gives 2 "" "$memobj" list --unknown model.gguf
finish
