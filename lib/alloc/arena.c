/* Arena plans, and binding them to a buffer. */
#include "alloc/planner.h"
#include "base/checked.h"
#include "base/sized.h"
#include "memory/memory.h"

#include <inttypes.h>

/* All sizes and alignments together stay below this, so the planner's sums cannot overflow. */
#define MAX_TOTAL (UINT64_C(1) << 60)

struct mo_arena_plan {
    mo_refcount_t references;
    size_t count;
    mo_arena_item_t *items; /* The plan holds a reference to each item's descriptor. */
    uint64_t size, lower_bound, alignment;
    uint64_t offsets[];
};

struct mo_arena {
    mo_arena_plan_t *plan;
    mo_memory_t *bytes;
};

/* Returns the least common multiple, or UINT64_MAX if that is too large. */
static uint64_t common_multiple(uint64_t a, uint64_t b) {
    const int64_t multiple = a <= MAX_TOTAL && b <= MAX_TOTAL ? mo_lcm((int64_t)a, (int64_t)b) : 0;
    return multiple ? (uint64_t)multiple : UINT64_MAX;
}

static mo_status_t check_fixed(const mo_arena_item_t *item, size_t index, uint64_t offset) {
    if (offset > MAX_TOTAL)
        return MO_FAIL(MO_OVERFLOW, "item %zu is fixed at %" PRIu64 ", which is past 2^60", index,
                       offset);
    if (offset % item->alignment)
        return MO_INVALID("item %zu is fixed at %" PRIu64
                          ", which is no multiple of its alignment, %" PRIu64,
                          index, offset, item->alignment);
    return MO_OK;
}

static mo_status_t take_items(mo_arena_plan_t *plan, const mo_arena_item_t *items,
                              const uint64_t *fixed, size_t count) {
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        mo_arena_item_t item = items[i];
        if (item.lower > item.upper)
            return MO_INVALID("item %zu ends at step %" PRId64 ", before it starts at %" PRId64, i,
                              item.upper, item.lower);
        item.alignment = item.alignment ? item.alignment : MO_BUFFER_ALIGNMENT;
        if (item.desc) {
            item.size = MO_MAX(item.size, item.desc->size);
            item.alignment = common_multiple(item.alignment, item.desc->alignment_mask + 1);
        }
        if (!MO_ADD_FITS(total, item.size, &total) || !MO_ADD_FITS(total, item.alignment, &total) ||
            total > MAX_TOTAL)
            return MO_FAIL(MO_OVERFLOW, "item %zu takes the sum of all sizes past 2^60 bytes", i);
        if (fixed && fixed[i] != MO_ANY_OFFSET)
            MO_TRY(check_fixed(&item, i, plan->offsets[i] = fixed[i]));
        plan->alignment = common_multiple(plan->alignment, item.alignment);
        mo_desc_retain(item.desc);
        plan->items[plan->count++] = item;
    }
    return MO_OK;
}

static mo_status_t place_items(mo_arena_plan_t *plan, const mo_arena_options_t *options) {
    const uint64_t *fixed = options->fixed_offsets;
    for (size_t i = 0; fixed && options->capacity && i < plan->count; i++)
        if (fixed[i] != MO_ANY_OFFSET && fixed[i] + plan->items[i].size > options->capacity)
            return MO_FAIL(MO_OUT_OF_MEMORY,
                           "no plan fits %" PRIu64 " bytes: item %zu is fixed to end at %" PRIu64,
                           options->capacity, i, fixed[i] + plan->items[i].size);
    MO_TRY(mo_pack(plan->items, (int)plan->count, options, plan->offsets, &plan->lower_bound));
    for (size_t i = 0; i < plan->count; i++) {
        plan->size = MO_MAX(plan->size, plan->offsets[i] + plan->items[i].size);
        plan->lower_bound = MO_MAX(plan->lower_bound, plan->items[i].size);
    }
    if (options->capacity && plan->lower_bound > options->capacity)
        return MO_FAIL(MO_OUT_OF_MEMORY,
                       "no plan fits %" PRIu64 " bytes: %" PRIu64 " are alive at once",
                       options->capacity, plan->lower_bound);
    if (options->capacity && plan->size > options->capacity)
        return MO_FAIL(MO_OUT_OF_MEMORY,
                       "no plan was found that fits %" PRIu64 " bytes: the best needs %" PRIu64
                       ", and the lower bound is %" PRIu64,
                       options->capacity, plan->size, plan->lower_bound);
    return MO_OK;
}

mo_status_t mo_arena_plan_create(mo_arena_plan_t **out, const mo_arena_item_t *items, size_t count,
                                 const mo_arena_options_t *options) {
    mo_arena_options_t chosen = {0};
    MO_CLEAR_OUT(out);
    if (count)
        MO_REQUIRE(items);
    if (count > MO_MAX_ARENA_ITEMS)
        return MO_INVALID("%zu items is past the limit of %d", count, MO_MAX_ARENA_ITEMS);
    if (options)
        MO_TRY(mo_read_sized_struct(&chosen, sizeof chosen, options, MO_FIRST_SIZE_OF_ARENA_OPTIONS,
                                    "options"));
    mo_arena_plan_t *plan = calloc(1, sizeof *plan + count * (sizeof(uint64_t) + sizeof *items));
    if (!plan)
        return MO_NO_MEMORY_FOR("an arena plan");
    mo_refcount_init(&plan->references);
    plan->items = (mo_arena_item_t *)(plan->offsets + count);
    plan->alignment = 1;
    mo_status_t status = take_items(plan, items, chosen.fixed_offsets, count);
    if (status == MO_OK)
        status = place_items(plan, &chosen);
    if (status == MO_OK)
        *out = plan;
    else
        mo_arena_plan_release(plan);
    return status;
}

uint64_t mo_arena_plan_size(const mo_arena_plan_t *plan) {
    return plan ? plan->size : 0;
}

uint64_t mo_arena_plan_lower_bound(const mo_arena_plan_t *plan) {
    return plan ? plan->lower_bound : 0;
}

uint64_t mo_arena_plan_alignment(const mo_arena_plan_t *plan) {
    return plan ? plan->alignment : 0;
}

const uint64_t *mo_arena_plan_offsets(const mo_arena_plan_t *plan) {
    return plan ? plan->offsets : NULL;
}

void mo_arena_plan_release(mo_arena_plan_t *plan) {
    if (!plan || !mo_refcount_drop(&plan->references))
        return;
    for (size_t i = 0; i < plan->count; i++)
        mo_desc_release((mo_desc_t *)plan->items[i].desc);
    free(plan);
}

/* Binds a plan to `buffer`, or allocates a buffer if that is NULL. */
static mo_status_t bind(mo_arena_t **out, const mo_arena_plan_t *plan, mo_device_t *device,
                        const mo_buffer_t *buffer, const void *caller) {
    MO_REQUIRE(plan);
    if (plan->alignment > MO_MAX_BYTES)
        return MO_FAIL(MO_OVERFLOW, "this machine cannot align to %" PRIu64, plan->alignment);
    if (buffer && buffer->capacity < plan->size)
        return MO_INVALID("buffer holds %zu bytes, the plan needs %" PRIu64, buffer->capacity,
                          plan->size);
    const mo_place_t start = {mo_device_or_cpu(device), buffer ? buffer->handle : NULL, 0};
    if (mo_place_address(&start) % plan->alignment)
        return MO_INVALID("handle %p is not aligned to the %" PRIu64 " bytes that the plan needs",
                          start.handle, plan->alignment);
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_of_bytes(&desc, plan->size));
    mo_arena_t *arena = malloc(sizeof *arena);
    mo_status_t status = !arena ? MO_NO_MEMORY_FOR("an arena")
                         : buffer
                             ? mo_memory_wrap_for(&arena->bytes, desc, device, buffer, 0, caller)
                             : mo_memory_create_aligned(&arena->bytes, desc, device,
                                                        (size_t)plan->alignment, caller);
    mo_desc_release(desc);
    if (status != MO_OK) {
        free(arena);
        return status;
    }
    /* The reference count is the only field of a plan that changes. */
    arena->plan = (mo_arena_plan_t *)plan;
    mo_refcount_add(&arena->plan->references);
    *out = arena;
    return MO_OK;
}

mo_status_t mo_arena_create(mo_arena_t **out, const mo_arena_plan_t *plan, mo_device_t *device) {
    MO_CLEAR_OUT(out);
    return bind(out, plan, device, NULL, MO_CALLER);
}

mo_status_t mo_arena_wrap(mo_arena_t **out, const mo_arena_plan_t *plan, mo_device_t *device,
                          const mo_buffer_t *buffer) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(buffer);
    return bind(out, plan, device, buffer, MO_CALLER);
}

static mo_status_t view_item(mo_memory_t **out, const mo_arena_t *arena, size_t index,
                             const mo_desc_t *desc, unsigned flags, const void *caller) {
    const mo_arena_item_t *item = &arena->plan->items[index];
    const size_t size = (size_t)item->size;
    const size_t offset = (size_t)arena->plan->offsets[index];
    const mo_place_t place = mo_place_advance(arena->bytes->binding.place, offset);
    if (desc->size > size)
        return MO_INVALID("item %zu holds %zu bytes, %s needs %zu", index, size, MO_TEXT_OF(desc),
                          desc->size);
    if (mo_place_address(&place) & desc->alignment_mask)
        return MO_INVALID("item %zu lies at offset %zu, which is not aligned for %s", index, offset,
                          MO_TEXT_OF(desc));
    MO_TRY(mo_memory_new_view(out, arena->bytes, desc, offset, caller));
    mo_memory_set_own_room(*out, size);
    mo_status_t status = mo_is_checked(*out)
                             ? mo_watch_arena_item(*out, index, item->lower, item->upper, caller)
                             : MO_OK;
    if (status == MO_OK)
        status = mo_prepare_new_buffer(place, desc, flags);
    mo_memory_set_trusted(*out, status != MO_OK || (flags & MO_TRUST_PADDING));
    return mo_memory_keep_if_ok(out, status);
}

mo_status_t mo_arena_acquire(mo_memory_t **out, const mo_arena_t *arena, size_t index,
                             const mo_desc_t *desc, unsigned flags) {
    MO_CLEAR_OUT(out);
    MO_REQUIRE(arena);
    MO_TRY(mo_check_flags(flags, MO_NEW_BUFFER_FLAGS));
    if (index >= arena->plan->count)
        return MO_INVALID("item %zu is past the %zu of the plan", index, arena->plan->count);
    const mo_arena_item_t *item = &arena->plan->items[index];
    if (desc || item->desc)
        return view_item(out, arena, index, desc ? desc : item->desc, flags, MO_CALLER);
    mo_desc_t *bytes = NULL;
    MO_TRY(mo_desc_of_bytes(&bytes, item->size));
    mo_status_t status = view_item(out, arena, index, bytes, flags, MO_CALLER);
    mo_desc_release(bytes);
    return status;
}

void mo_arena_release(mo_arena_t *arena) {
    if (!arena)
        return;
    mo_memory_release(arena->bytes);
    mo_arena_plan_release(arena->plan);
    free(arena);
}
