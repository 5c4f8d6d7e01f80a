#include "memory/checksum.h"

#include "layout/fills.h"

enum { LANES = 4 };

typedef struct {
    const uint8_t *base;
    uint64_t lanes[LANES];
} sum_t;

/* It can be undone, so a change to one word always shows. */
static uint64_t mix(uint64_t sum, uint64_t word) {
    sum = (sum ^ word) * UINT64_C(0x9E3779B97F4A7C15);
    return sum ^ sum >> 29;
}

static void add_run(sum_t *sum, const uint8_t *bytes, size_t size, uint8_t mask) {
    uint64_t words[LANES], lanes[LANES];
    memcpy(lanes, sum->lanes, sizeof lanes);
    for (; size >= sizeof words; size -= sizeof words, bytes += sizeof words) {
        memcpy(words, bytes, sizeof words);
        for (int i = 0; i < LANES; i++)
            lanes[i] = mix(lanes[i], words[i]);
    }
    for (size_t i = 0; i < size; i++)
        lanes[i % LANES] = mix(lanes[i % LANES], bytes[i] & mask);
    memcpy(sum->lanes, lanes, sizeof lanes);
}

static mo_status_t add_fill(const mo_fill_nest_t *fill, void *context) {
    sum_t *sum = context;
    const mo_nest_t *bytes = &fill->bytes;
    int64_t at[MO_OPERANDS] = {bytes->at[MO_DST]}, turns[MO_MAX_LOOPS] = {0};
    do
        add_run(sum, sum->base + at[MO_DST], (size_t)bytes->loops[0].count, fill->mask);
    while (mo_advance(at, turns, bytes->loops + 1, bytes->count - 1));
    return MO_OK;
}

uint64_t mo_checksum(const void *handle, const mo_desc_t *desc) {
    static const uint8_t any[MO_MAX_ELEMENT_SIZE];
    sum_t sum = {handle, {0}};
    uint64_t all = 0;
    (void)mo_visit_data(desc, any, add_fill, &sum);
    for (int i = 0; i < LANES; i++)
        all = mix(all, sum.lanes[i]);
    return all;
}
