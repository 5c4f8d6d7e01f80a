/* Making plans, and the store of recent ones. */
#include "plan/plan.h"

#include "base/lock.h"
#include "base/os.h"

#include <stdlib.h>

enum { RECENT_PLANS = 64, RECENT_BYTES = 96 << 10, MOST_KEPT_BYTES = 1 << 20 };

static mo_status_t add_to_draft(const mo_drawn_t *drawn, void *draft) {
    return mo_plan_add(draft, drawn);
}

static mo_status_t make_plan(mo_plan_draft_t *draft, const mo_job_t *job, mo_target_t target) {
    if (target.is_kernel)
        return mo_draw_job(job, target, NULL, add_to_draft, draft);
    return mo_job_wants_images(job) ? mo_plan_by_images(draft, job) : mo_plan_boxes(draft, job);
}

/* An entry belongs to the thread that has its latch, for as long as its job runs. */
typedef struct {
    _Alignas(MO_CACHE_LINE) mo_latch_t latch;
    mo_target_t target;
    size_t size; /* of the plan; 0 if the entry has none */
    mo_job_key_t key;
    _Alignas(MO_CACHE_LINE) uint8_t records[RECENT_BYTES];
} recent_t;

static bool targets_equal(const mo_target_t *a, const mo_target_t *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

/* Takes the entry for a job, which is emptied if it held another. NULL if it is in use. */
static recent_t *take_recent(const mo_job_key_t *key, const mo_target_t *target) {
    static recent_t entries[RECENT_PLANS];
    static MO_THREAD_LOCAL char thread; /* its address keeps threads with the same job apart */
    uint64_t sum = (uintptr_t)&thread + target->is_kernel + target->op;
    for (size_t i = 0; i < key->length; i++)
        sum = sum * 3 + (uint64_t)key->words[i];
    recent_t *entry = &entries[(sum * UINT64_C(0x9E3779B97F4A7C15) >> 56) % RECENT_PLANS];
    const mo_latching_t latching = mo_latch_take(&entry->latch);
    if (latching == MO_LATCH_BUSY)
        return NULL;
    if (latching == MO_LATCH_ABANDONED || !mo_job_keys_equal(&entry->key, key) ||
        !targets_equal(&entry->target, target)) {
        memcpy(&entry->key, key,
               offsetof(mo_job_key_t, words) + key->length * sizeof key->words[0]);
        entry->target = *target;
        entry->size = 0;
    }
    return entry;
}

/* The key is large, hence a frame of its own. */
static MO_NOINLINE recent_t *take_recent_for(const mo_job_t *job, const mo_target_t *target) {
    mo_job_key_t key;
    mo_job_key(job, &key);
    return take_recent(&key, target);
}

static MO_NOINLINE mo_status_t run_recent(const mo_job_t *job, mo_target_t target,
                                          mo_plan_consumer_t execute, void *context) {
    recent_t *entry = take_recent_for(job, &target);
    mo_plan_draft_t draft = {.execute = execute, context};
    if (entry) {
        draft.plan = (mo_plan_t){entry->records, entry->size};
        draft.capacity = sizeof entry->records;
    }
    mo_status_t status = draft.plan.size ? MO_OK : make_plan(&draft, job, target);
    if (entry)
        entry->size = status == MO_OK && !draft.has_overflowed ? draft.plan.size : 0;
    if (status == MO_OK)
        status = mo_plan_hand_over(&draft);
    if (entry)
        mo_latch_open(&entry->latch);
    return status;
}

mo_status_t mo_run_planned(const mo_job_t *job, mo_target_t target, mo_plan_consumer_t execute,
                           void *context) {
    const mo_kept_plans_t *kept = job->kept;
    const int which = target.is_kernel;
    if (kept && kept->plans[which].size &&
        (!which || targets_equal(&kept->targets[which], &target)))
        return execute(kept->plans[which], context);
    return run_recent(job, target, execute, context);
}

mo_status_t mo_plan_append(mo_plan_t *plan, mo_plan_t more) {
    if (plan->size + more.size > MOST_KEPT_BYTES)
        return MO_OVERFLOW;
    uint8_t *longer = realloc(plan->records, plan->size + more.size);
    if (!longer)
        return MO_NO_MEMORY_FOR("a reorder plan");
    memcpy(longer + plan->size, more.records, more.size);
    *plan = (mo_plan_t){longer, plan->size + more.size};
    return MO_OK;
}

static mo_status_t append(mo_plan_t more, void *plan) {
    return mo_plan_append(plan, more);
}

mo_status_t mo_plan_for_host(mo_plan_t *plan, const mo_job_t *job) {
    return make_plan(&(mo_plan_draft_t){.execute = append, plan}, job, (mo_target_t){0});
}

mo_status_t mo_keep_plans(mo_kept_plans_t *kept, const mo_job_t *job) {
    *kept = (mo_kept_plans_t){.targets[1] = {.is_kernel = true}};
    for (int i = 0; i < (!mo_job_has_block_type(job) ? 2 : !mo_boxes_cut_blocks(job)); i++) {
        mo_plan_t *plan = &kept->plans[i];
        const mo_status_t status =
            make_plan(&(mo_plan_draft_t){.execute = append, plan}, job, kept->targets[i]);
        if (status == MO_OVERFLOW || status == MO_UNSUPPORTED) {
            free(plan->records);
            *plan = (mo_plan_t){NULL, 0};
        } else {
            MO_TRY(status);
        }
    }
    return MO_OK;
}

void mo_drop_plans(mo_kept_plans_t *kept) {
    for (int i = 0; i < 2; i++)
        free(kept->plans[i].records);
}
