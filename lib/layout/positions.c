/* Two questions that strides make hard: whether positions meet, and which one lies at an offset.
 * Both look for steps along the axes that add up to a given distance. */
#include "base/checked.h"
#include "base/compiler.h"
#include "layout/desc.h"

typedef struct {
    int64_t last;   /* the highest step */
    int64_t stride; /* its magnitude */
    int64_t below;  /* how far the axes after this one reach together */
    int64_t weight;
    int dim;
    bool reversed;
} axis_t;

typedef struct {
    axis_t axes[MO_MAX_RANK + MO_MAX_BLOCKS]; /* the longest stride first */
    int count;
    int64_t budget;
} search_t;

static void list_axes(const mo_desc_t *desc, search_t *search) {
    search->count = 0;
    mo_digits_t listed;
    mo_desc_list_digits(desc, &listed);
    const mo_digit_t *digits = listed.all;
    for (int d = 0; d < desc->shape.rank; d++) {
        for (int i = listed.first[d + 1] - 1; i >= listed.first[d]; i--) {
            if (digits[i].extent < 2)
                continue;
            axis_t axis = {.last = digits[i].extent - 1,
                           .stride = mo_abs(digits[i].stride),
                           .weight = digits[i].weight,
                           .dim = d,
                           .reversed = digits[i].stride < 0};
            int at = search->count++;
            for (; at > 0 && search->axes[at - 1].stride < axis.stride; at--)
                search->axes[at] = search->axes[at - 1];
            search->axes[at] = axis;
        }
    }
    for (int i = search->count - 2; i >= 0; i--) {
        const axis_t *next = &search->axes[i + 1];
        search->axes[i].below = next->below + next->last * next->stride;
    }
}

/* The fewest steps that bring `distance` within reach of the later axes. */
static int64_t fewest_steps(const axis_t *axis, int64_t distance) {
    return distance > axis->below ? mo_ceil_div(distance - axis->below, axis->stride) : 0;
}

/* Whether steps of either sign on axes from `level` on can cover `distance`, which is not
 * negative. Unless `moved`, one of them must be taken. */
static bool can_cancel(search_t *search, int level, int64_t distance, bool moved) {
    if (distance == 0 && moved)
        return true;
    if (level == search->count)
        return false;
    const axis_t *axis = &search->axes[level];
    int64_t first = fewest_steps(axis, distance);
    if (distance > 0 && distance <= axis->below)
        first = -MO_MIN((axis->below - distance) / axis->stride, axis->last);
    for (int64_t step = first; step <= axis->last; step++) {
        int64_t left = distance - step * axis->stride;
        if (left < -axis->below)
            break;
        if (--search->budget < 0 || can_cancel(search, level + 1, mo_abs(left), moved || step))
            return true;
    }
    return false;
}

bool mo_desc_find_overlap(const mo_desc_t *desc) {
    /* Nested strides take one step an axis. The budget is for interleaved ones, where the
     * question is as hard as subset sum. */
    search_t search = {.budget = 100000};
    list_axes(desc, &search);
    if (search.count > 0 && search.axes[search.count - 1].stride == 0)
        return true;
    return can_cancel(&search, 0, 0, false);
}

static bool find_steps(const search_t *search, int level, int64_t distance, int64_t *index) {
    if (level == search->count)
        return distance == 0;
    const axis_t *axis = &search->axes[level];
    int64_t last = axis->stride ? MO_MIN(axis->last, distance / axis->stride) : 0;
    for (int64_t step = axis->stride ? fewest_steps(axis, distance) : 0; step <= last; step++)
        if (find_steps(search, level + 1, distance - step * axis->stride, index)) {
            index[axis->dim] += (axis->reversed ? axis->last - step : step) * axis->weight;
            return true;
        }
    return false;
}

bool mo_desc_find_index(const mo_desc_t *desc, int64_t offset, int64_t *index) {
    search_t search;
    list_axes(desc, &search);
    for (int d = 0; d < desc->shape.rank; d++)
        index[d] = -desc->shape.before[d];
    return find_steps(&search, 0, offset, index);
}
