#!/usr/bin/env bash
# Recording traces, and memobj trace, as a user runs them.
# shellcheck source=tests/scripts/harness.sh
source "$SOURCE/tests/scripts/harness.sh"
tool=$BUILD/tools/memobj
cd "$scratch" || exit

check "compile" compile "$SOURCE/tests/scripts/traced.c" traced
check "record" env MEMOBJ_TRACE=t.json ./traced
check "record a crash" env MEMOBJ_TRACE=crash.json ./traced 0
check "a file for each process" eval 'MEMOBJ_TRACE=p%p.json ./traced && ls p[0-9]*.json'
check "no folder" gives 0 "memobj: cannot create no/t.json" env MEMOBJ_TRACE=no/t.json ./traced
check "a full disk" gives 0 "memobj: the trace is cut short" env MEMOBJ_TRACE=/dev/full ./traced
check "each event once" diff <(grep -oP '"name":"\K(create|rebind|label|release)' t.json | sort | uniq -c | xargs) \
    <(echo 5 create 4 label 1 rebind 5 release)
if [[ $("$tool" trace t.json 2>&1) == *"needs YAJL"* ]]; then
    skip "memobj trace" "this build has no YAJL"
    finish
    exit
fi

peak="cpu: a peak of 612 bytes at step 6 (512 owned, 0 adopted, 100 borrowed)"
check "the peak" gives 0 "$peak" "$tool" trace t.json
check "the peak before a crash" gives 0 "$peak" "$tool" trace crash.json
check "a crash is noted" gives 0 "is cut short" "$tool" trace crash.json
check "another line end and a byte-order mark" gives 0 "$peak" "$tool" trace <(printf '\xEF\xBB\xBF' && sed 's/$/\r/; s/,"/,\n  "/g' t.json)

text_stays_text() {
    "$tool" trace t.json --svg t.svg --plan t.csv >peak.txt && "$tool" plan t.csv >planned.csv &&
        grep -qF '\x1b[2J\x0aé' peak.txt && ! grep -q '<script' t.svg && grep -qF '&#60;script' t.svg &&
        grep -q "^'=1+1,3,7,128," planned.csv && grep -q '^twin#3,6,10,128,' planned.csv
}
check "text stays text" text_stays_text

any_prefix_reads() {
    local size
    for ((size = 150; size < $(wc -c <t.json); size += 149)); do
        head -c "$size" t.json | "$tool" trace - || return
    done
}
check "any prefix reads" any_prefix_reads

the_manual_is_current() {
    MEMOBJ_TRACE=network.json "$BUILD/examples/network" &&
        "$tool" trace network.json --svg network.svg | sed -E 's/  [^ ]*\+0x\w+$//' >peak.txt &&
        cmp network.svg "$SOURCE/docs/pictures/timeline.svg" && ! grep -vFf <(sed -n 's/^    //p' "$SOURCE/docs/checking.md") peak.txt &&
        "$tool" trace network.json --plan - | gives 0 "8 buffers in 4816896 bytes" "$tool" plan -
}
check "the manual's timeline is current" the_manual_is_current

check "not a trace" gives 1 "does not start as a trace" "$tool" trace t.csv
check "a later version" gives 1 "a later release" "$tool" trace <(sed 's/"memobj_trace":1/"memobj_trace":2/' t.json)
check "damage" gives 1 "event 4 is not JSON" "$tool" trace <(sed '5s/:/;/' t.json)
check "another device" gives 1 "no buffer on cuda:0" "$tool" trace t.json --device cuda:0
check "one name for two outputs" gives 2 "both outputs" "$tool" trace t.json --plan same --svg same
check "the input is not overwritten" gives 2 "overwrite" "$tool" trace t.json --plan ./t.json
finish
