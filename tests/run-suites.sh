#!/usr/bin/env bash
# run-suites.sh [--timed] COMMAND...: runs the commands and sums their closing lines. One that dies
# or runs no test is a failure. MEMOBJ_LANES says how many may run at once; each free lane takes
# the next command.
#
# With --timed, which is for whole jobs, a command's output is held until it ends, and a table of
# the seconds that each took comes before the sum.
set -u -o pipefail

is_timed=false
if [[ $1 == --timed ]]; then
    is_timed=true
    shift
fi
lanes=${MEMOBJ_LANES:-1}
closing='([0-9]+) passed, ([0-9]+) failed(, ([0-9]+) skipped)?$'
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT

# run_suite COMMAND LOG
run_suite() {
    local words TIMEFORMAT='%0R %0U %0S'
    read -ra words <<<"$1"
    if $is_timed; then
        { time "${words[@]}" >"$2" 2>&1; } 2>"$2.time"
        echo $? >"$2.status"
        echo "=== $1" | cat - "$2"
    else
        "${words[@]}" 2>&1 | tee "$2"
        echo $? >"$2.status"
    fi
}

for ((i = 1; i <= $#; i++)); do
    while (($(jobs -pr | wc -l) >= lanes)); do
        wait -n
    done
    run_suite "${!i}" "$logs/$i" &
done
wait

passed=0 failed=0 skipped=0
! $is_timed || printf '%8s %8s %7s  %s\n' seconds "of CPU" failed job
for ((i = 1; i <= $#; i++)); do
    suite=${!i} log=$logs/$i counts=(0 0 0)
    status=$(cat "$log.status" 2>/dev/null) || status=unknown
    # After a failure, make has the last word.
    if [[ $(tr -d '\r' <"$log" | grep -avE '^make(\[[0-9]+\])?: \*\*\*' | tail -n 1) =~ $closing ]]; then
        counts=("${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}" "${BASH_REMATCH[4]:-0}")
    fi
    if ((counts[1] == 0)) && [[ $status != 0 || $((counts[0] + counts[2])) == 0 ]]; then
        echo "$suite ran no test or ended with status $status"
        counts[1]=1
    fi
    if $is_timed; then
        read -r elapsed user system < <(tail -n 1 "$log.time")
        printf '%8d %8d %7d  %s\n' "$elapsed" "$((user + system))" "${counts[1]}" "$suite"
    fi
    ((passed += counts[0], failed += counts[1], skipped += counts[2]))
done

summary="$passed passed, $failed failed"
((skipped == 0)) || summary+=", $skipped skipped"
echo "$summary"
((failed == 0 && passed > 0))
