#!/usr/bin/env bash
# tool.sh MEMOBJ: a script for the tool of release 1.2, where it passes. It uses the options that 1.2
# added, on the files that 1.2 wrote.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
memobj=$1
cp "$SOURCE"/tests/abi/1.2/files/* "$scratch"
cd "$scratch" || exit

check "list --stored" gives 0 "packed_scale" "$memobj" list --stored scaled.safetensors
check "diff of scaled objects" "$memobj" diff scaled.safetensors parts-00001-of-00002.gguf
for scheme in int4-g128 int8-channel fp8-channel fp8-block mxfp4 nvfp4; do
    check "--scheme $scheme" "$memobj" convert plain.safetensors "$scheme.safetensors" --scheme "$scheme" --threads 1
done
check "diff --json" gives 1 '"cosine"' "$memobj" diff --json int8-channel.safetensors plain.safetensors
for preset in q4_k_m q5_k_m q6_k q4_0 q8_0; do
    check "--preset $preset" "$memobj" convert plain.safetensors "$preset.gguf" --preset "$preset" --set a=1
done
check "--unset --dry-run" "$memobj" convert q8_0.gguf none.gguf --unset a --dry-run
check "a dry run writes nothing" test ! -e none.gguf
check "a folder of shards" "$memobj" convert scaled.safetensors folder --max-shard-size 1KB
check "it has the same values" "$memobj" diff folder scaled.safetensors
finish
