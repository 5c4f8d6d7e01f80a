#!/usr/bin/env bash
# The device kernel in Oclgrind, which interprets each work item and reports races, uneven barriers
# and accesses out of bounds.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
OCL_ICD_VENDORS=$(find /usr/lib -name liboclgrind-rt-icd.so)
export OCL_ICD_VENDORS OCLGRIND_DATA_RACES=1 OCLGRIND_MAX_ERRORS=3 MEMOBJ_SLOWDOWN=20

runs_cleanly() {
    CK_RUN_CASE=$1 "$BUILD/tests/internal.test" >"$scratch/log" 2>&1
    local status=$?
    grep -v 'instruction set' "$scratch/log" | cut -c -200
    ((status == 0)) && [[ -n $OCL_ICD_VENDORS ]] && ! grep -qE 'Kernel: |^skipped: large' "$scratch/log"
}

check "large jobs" runs_cleanly large_jobs_give_the_cpus_bits_in_groups_of_256
finish
