#!/usr/bin/env bash
# Prints the ABI of the shared library that is named: its functions and the public types.
exec abidw --headers-dir "$(dirname "$0")/../../include" --drop-private-types --drop-undefined-syms \
    --exported-interfaces-only --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed \
    --type-id-style hash "$1"
