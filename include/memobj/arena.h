/** @file
 * Arenas: tensors with known lifetimes, packed into one buffer. Plans and arenas are immutable, so
 * any thread may use them. */
#ifndef MO_ARENA_H
#define MO_ARENA_H

#include <memobj/memory.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MO_MAX_ARENA_ITEMS = 2000000 /**< the most items in one plan */ };

/** Among `fixed_offsets`, this leaves an item for the planner to place. */
#define MO_ANY_OFFSET UINT64_MAX

/** A buffer that is alive from step `lower` up to, but not at, step `upper`. */
typedef struct {
    int64_t lower;         /**< the first step at which it is alive */
    int64_t upper;         /**< the first step after that at which it is not */
    const mo_desc_t *desc; /**< may be NULL */
    uint64_t size;         /**< If there is a `desc` too, the larger of the two sizes counts. */
    uint64_t alignment;    /**< its offset is a multiple of this; 0 means 64 */
} mo_arena_item_t;

/** Set `struct_size` to its sizeof, and zero what you do not use. */
typedef struct {
    size_t struct_size; /**< the size of this struct, which may grow in a later release */
    /** Search until the plan fits this, and fail with MO_OUT_OF_MEMORY if it never does. With 0 the
     * search is for the smallest plan. */
    uint64_t capacity;
    /** The most steps to search for, each about a microsecond. 1 leaves the greedy plan. 0 means up
     * to 3,000,000, and fewer for under 100 items. */
    uint64_t effort;
    /** Called now and then with the share of the effort spent and the best size so far. */
    void (*progress)(double spent, uint64_t size, void *context);
    void *context; /**< for `progress` */
    /** NULL, or for each item the offset that it must have, or MO_ANY_OFFSET. */
    const uint64_t *fixed_offsets;
} mo_arena_options_t;

/** An offset for each item, with no buffer. */
typedef struct mo_arena_plan mo_arena_plan_t;

/** A plan that has been bound to a buffer. */
typedef struct mo_arena mo_arena_t;

/** Gives each item an offset, so that items alive at the same step never overlap. The same input
 * gives the same plan on every machine, though a later release may find another. */
MO_API mo_status_t mo_arena_plan_create(mo_arena_plan_t **out, const mo_arena_item_t *items,
                                        size_t count, const mo_arena_options_t *options);

/** The bytes that an arena for this plan needs. */
MO_API uint64_t mo_arena_plan_size(const mo_arena_plan_t *plan);

/** The most bytes alive at one step. No plan is smaller, and often none is as small. */
MO_API uint64_t mo_arena_plan_lower_bound(const mo_arena_plan_t *plan);

/** The least common multiple of the items' alignments, which the arena's buffer must have. */
MO_API uint64_t mo_arena_plan_alignment(const mo_arena_plan_t *plan);

/** Returns an offset for each item, in the items' order. The array lasts as long as the plan. */
MO_API const uint64_t *mo_arena_plan_offsets(const mo_arena_plan_t *plan);

/** Arenas keep their plan. NULL is fine. */
MO_API void mo_arena_plan_release(mo_arena_plan_t *plan);

/** Binds a plan to a new allocation. */
MO_API mo_status_t mo_arena_create(mo_arena_t **out, const mo_arena_plan_t *plan,
                                   mo_device_t *device);

/** Binds a plan to the caller's buffer: adopted if it has a `release`, otherwise borrowed. */
MO_API mo_status_t mo_arena_wrap(mo_arena_t **out, const mo_arena_plan_t *plan, mo_device_t *device,
                                 const mo_buffer_t *buffer);

/** An object on the bytes of item `index`, which keeps the arena's buffer alive.
 *
 * It is padded now, so acquire it when its lifetime starts. `desc` may be any that fits the item;
 * NULL means the item's own, or plain bytes if it has none. Flags are those of mo_memory_create. */
MO_API mo_status_t mo_arena_acquire(mo_memory_t **out, const mo_arena_t *arena, size_t index,
                                    const mo_desc_t *desc, unsigned flags);

/** Releases the arena. NULL is fine. */
MO_API void mo_arena_release(mo_arena_t *arena);

#ifdef __cplusplus
}
#endif
#endif
