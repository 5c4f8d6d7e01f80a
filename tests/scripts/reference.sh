#!/usr/bin/env bash
# Builds the reference in build/docs/html, and fails if a public name has no comment.
set -eu -o pipefail
mkdir -p build/docs
doxygen Doxyfile

# Doxygen itself asks for no comment on an enumerator, so its XML is searched for empty ones.
empty='<briefdescription>\s*</briefdescription>\s*<detaileddescription>\s*</detaileddescription>'
if grep -ohzP "<name>\K\w+(?=</name>\s*(<initializer>.*</initializer>)?\s*$empty\s*</enumvalue>)" build/docs/xml/*.xml |
    xargs -0 -r printf '%s has no comment\n' | grep -v _impl_; then
    exit 1
fi
