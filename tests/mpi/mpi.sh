#!/usr/bin/env bash
# <memobj/mpi.h> and its example, with MPICH's ranks on this machine.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
CC=mpicc.mpich CFLAGS=-O1
tests=$SOURCE/tests
cd "$scratch" || exit

# on RANKS COMMAND...: a hang is a failure, as is a datatype that MPICH says was not freed.
on() {
    timeout 120 mpiexec.mpich -launcher fork -hosts 127.0.0.1 -n "$@" </dev/null 2>&1 | tee output &&
        ! grep -E 'leaked|^memobj:' output
}

check "the example compiles" compile "$SOURCE/examples/mpi/stencil.c" stencil
check "the example" gives 0 "4 ranks: 0 values differ" on 4 env MEMOBJ_CHECK=1 ./stencil
check "the tests compile" compile "$tests/mpi/ranks.c" ranks -D_GNU_SOURCE -I"$tests" -I"$tests/bare" \
    "$tests"/support/{fixtures,numbers,oracle,test}.c
check "datatypes" on 1 ./ranks datatypes
check "objects" on 4 ./ranks objects
check "scaled objects" on 4 ./ranks scaled
check "refusals" on 4 ./ranks refusals
check "past 2 GiB" on 2 ./ranks large
finish
