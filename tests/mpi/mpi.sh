#!/usr/bin/env bash
# <memobj/mpi.h> and its example, with ranks on this machine. MPI is mpich or openmpi.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
CC=mpicc.$MPI CFLAGS=-O1
if [[ $MPI == mpich ]]; then
    launcher=(mpiexec.mpich -launcher fork -hosts 127.0.0.1)
else
    launcher=(mpiexec.openmpi --allow-run-as-root --oversubscribe --mca btl "self,vader"
        --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo --mca plm isolated)
fi
tests=$SOURCE/tests
cd "$scratch" || exit

# on RANKS COMMAND...: a hang is a failure, as is a datatype that MPICH says was not freed.
on() {
    timeout 120 "${launcher[@]}" -n "$@" </dev/null 2>&1 | tee output &&
        ! grep -E 'leaked|^memobj:' output
}

check "the example compiles" compile "$SOURCE/examples/mpi/stencil.c" stencil
check "the example" gives 0 "4 ranks: 0 values differ" on 4 env MEMOBJ_CHECK=1 ./stencil
awk '/^```/ { inside = $0 == "```c mpi"; next } inside' "$SOURCE/docs/mpi.md" >manual.c
check "the manual's program compiles" compile manual.c manual
check "the manual's program" gives 0 "[7. 7. 7.]" on 2 ./manual
check "the tests compile" compile "$tests/mpi/ranks.c" ranks -D_GNU_SOURCE -I"$tests" -I"$tests/bare" \
    "$tests"/support/{fixtures,numbers,oracle,test}.c
check "datatypes" on 1 ./ranks datatypes
check "objects" on 4 ./ranks objects
check "scaled objects" on 4 ./ranks scaled
check "refusals" on 4 ./ranks refusals
check "past 2 GiB" on 2 ./ranks large
finish
