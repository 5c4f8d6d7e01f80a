#include "reorder/recent.h"

#include "base/compiler.h"
#include "reorder/boxes.h"

#include <memobj/cpu.h>

#include <string.h>

enum { ENTRIES = 16, MAX_PASSES = 8, MAX_KEY = 2 * MO_DESC_KEY_WORDS + 2 };

/* It belongs to the thread that has set `taken`, for as long as its job runs. */
typedef struct {
    _Alignas(MO_CACHE_LINE) atomic_bool taken;
    size_t key_length;
    int pass_count; /* past MAX_PASSES if they are too many to keep */
    int64_t key[MAX_KEY];
    mo_pass_t passes[MAX_PASSES];
} entry_t;

static entry_t entries[ENTRIES];

/* Takes the job's entry, which has no passes if it held another job. NULL if it is in use. */
static MO_NOINLINE entry_t *take_entry(const mo_job_t *job) {
    const mo_conversion_t *conversion = &job->conversion;
    int64_t key[MAX_KEY];
    key[0] = job->axis;
    key[1] = (int64_t)mo_cpu_get_isa() << 4 | conversion->scaling << 2 |
             (conversion->zero_points != NULL) << 1 | conversion->saturate;
    size_t length = 2 + mo_desc_key(job->dst, key + 2);
    length += mo_desc_key(job->src, key + length);
    uint64_t sum = 0;
    for (size_t i = 0; i < length; i++)
        sum = sum * 3 + (uint64_t)key[i];
    entry_t *entry = &entries[(sum * UINT64_C(0x9E3779B97F4A7C15) >> 56) % ENTRIES];
    if (atomic_exchange_explicit(&entry->taken, true, memory_order_acquire))
        return NULL;
    if (entry->key_length != length || memcmp(entry->key, key, length * sizeof key[0]) != 0) {
        memcpy(entry->key, key, length * sizeof key[0]);
        entry->key_length = length;
        entry->pass_count = 0;
    }
    return entry;
}

typedef struct {
    const mo_operands_t *operands;
    entry_t *entry; /* may be NULL */
} recording_t;

static bool run_and_keep(const mo_pass_t *pass, void *context) {
    const recording_t *recording = context;
    entry_t *entry = recording->entry;
    if (entry && entry->pass_count <= MAX_PASSES && entry->pass_count++ < MAX_PASSES)
        mo_pass_copy(&entry->passes[entry->pass_count - 1], pass);
    mo_pass_run(pass, recording->operands);
    return true;
}

static bool plan_box(mo_nest_t *box, void *context) {
    const recording_t *recording = context;
    return mo_visit_passes(recording->operands->job, box, MO_FULL_ROOM, run_and_keep, context);
}

void mo_run_remembering(const mo_operands_t *operands) {
    entry_t *entry = take_entry(operands->job);
    const int kept = entry && entry->pass_count <= MAX_PASSES ? entry->pass_count : 0;
    for (int i = 0; i < kept; i++)
        mo_pass_run(&entry->passes[i], operands);
    if (!kept)
        mo_visit_boxes(operands->job, plan_box, &(recording_t){operands, entry});
    if (entry)
        atomic_store_explicit(&entry->taken, false, memory_order_release);
}
