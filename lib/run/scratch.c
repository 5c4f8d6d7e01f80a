#include "run/scratch.h"

#include "base/os.h"

#include <stdlib.h>

/* An area that is never used costs no memory. The first few are never lent. */
enum { STATIC_AREAS = 16, UNLENT_AREAS = 4, AREAS_FOR_A_CORE = 2 };

static mo_scratch_t static_areas[STATIC_AREAS];

/* The areas that a machine with many cores has beyond those. They stay for the life of the process.
 */
typedef struct {
    size_t count;
    mo_scratch_t *areas;
} extension_t;

static _Atomic(extension_t *) extension;

mo_status_t mo_scratch_reserve(void) {
    static extension_t none;
    if (atomic_load(&extension))
        return MO_OK;
    const size_t wanted = AREAS_FOR_A_CORE * mo_os_count_cores();
    extension_t *added = &none, *earlier = NULL;
    if (wanted > STATIC_AREAS) {
        /* One more area's room holds the struct, and aligns the rest. */
        void *room = calloc(wanted - STATIC_AREAS + 1, sizeof(mo_scratch_t));
        if (!(added = room))
            return MO_NO_MEMORY_FOR("the threads' scratch");
        uint8_t *start = (uint8_t *)(added + 1);
        *added = (extension_t){wanted - STATIC_AREAS,
                               (void *)(start + -(uintptr_t)start % MO_CACHE_LINE)};
        mo_os_stay_loaded(); /* unloading would leak it */
    }
    if (!atomic_compare_exchange_strong(&extension, &earlier, added) && added != &none)
        free(added);
    return MO_OK;
}

/* NULL past the last. */
static mo_scratch_t *area_at(size_t index) {
    if (index < STATIC_AREAS)
        return &static_areas[index];
    const extension_t *added = atomic_load(&extension);
    return added && index - STATIC_AREAS < added->count ? &added->areas[index - STATIC_AREAS]
                                                        : NULL;
}

static bool try_to_take(mo_scratch_t *area) {
    if (mo_latch_take(&area->latch) == MO_LATCH_BUSY)
        return false;
    area->next = NULL;
    return true;
}

/* Takes the first idle area from `*index` on, or gives NULL. */
static mo_scratch_t *take_next(size_t *index) {
    for (;; ++*index) {
        if (*index == STATIC_AREAS)
            (void)mo_scratch_reserve(); /* without memory, the static areas must do */
        mo_scratch_t *area = area_at(*index);
        if (!area || try_to_take(area))
            return area;
    }
}

mo_scratch_t *mo_scratch_take(void) {
    static MO_THREAD_LOCAL size_t last; /* this thread's last area may still be in its cache */
    mo_scratch_t *area = area_at(last);
    if (MO_LIKELY(try_to_take(area)))
        return area;
    for (unsigned attempts = 0;; mo_os_pause(attempts++)) {
        size_t index = 0;
        if ((area = take_next(&index))) {
            last = index;
            return area;
        }
    }
}

mo_scratch_t *mo_scratch_lend(int wanted) {
    mo_scratch_t *first = NULL, **end = &first;
    for (size_t index = UNLENT_AREAS; wanted > 0 && (*end = take_next(&index)); wanted--)
        end = &(*end)->next;
    return first;
}

void mo_scratch_return(mo_scratch_t *areas) {
    while (areas) {
        mo_scratch_t *area = areas;
        areas = area->next;
        mo_latch_open(&area->latch);
    }
}
