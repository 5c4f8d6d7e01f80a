#include "run/recent.h"

#include "base/compiler.h"
#include "plan/boxes.h"

#include <string.h>

enum { ENTRIES = 64, MAX_PASSES = 8 };

/* It belongs to the thread that has set `taken`, for as long as its job runs. */
typedef struct {
    _Alignas(MO_CACHE_LINE) atomic_bool taken;
    int pass_count; /* past MAX_PASSES if they are too many to keep */
    mo_job_key_t key;
    mo_pass_t passes[MAX_PASSES];
} entry_t;

static entry_t entries[ENTRIES];

/* Takes the job's entry, which has no passes if it held another job. NULL if it is in use. */
static MO_NOINLINE entry_t *take_entry(const mo_operands_t *operands) {
    mo_job_key_t key;
    mo_job_key(operands->job, &key);
    uint64_t sum = (uintptr_t)operands->scratch->chunks; /* so threads keep to their own */
    for (size_t i = 0; i < key.length; i++)
        sum = sum * 3 + (uint64_t)key.words[i];
    entry_t *entry = &entries[(sum * UINT64_C(0x9E3779B97F4A7C15) >> 56) % ENTRIES];
    if (atomic_exchange_explicit(&entry->taken, true, memory_order_acquire))
        return NULL;
    if (!mo_job_keys_equal(&entry->key, &key)) {
        memcpy(&entry->key, &key, offsetof(mo_job_key_t, words) + key.length * sizeof key.words[0]);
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
    entry_t *entry = take_entry(operands);
    const int kept = entry && entry->pass_count <= MAX_PASSES ? entry->pass_count : 0;
    for (int i = 0; i < kept; i++)
        mo_pass_run(&entry->passes[i], operands);
    if (!kept)
        mo_visit_boxes(operands->job, plan_box, &(recording_t){operands, entry});
    if (entry)
        atomic_store_explicit(&entry->taken, false, memory_order_release);
}
