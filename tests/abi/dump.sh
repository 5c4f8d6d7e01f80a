#!/usr/bin/env bash
# Prints the ABI of the shared library that is named: its functions and the public types.
here=$(dirname "$0")
exec abidw --headers-dir "$here/../../include" --suppressions "$here/opaque.ini" --drop-private-types \
    --drop-undefined-syms --exported-interfaces-only --no-corpus-path --no-comp-dir-path --short-locs \
    --no-show-locs --no-elf-needed --type-id-style hash "$1"
