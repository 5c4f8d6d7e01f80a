/* Questions that strides make hard: whether positions or tensors meet, and which position lies at
 * an offset. All look for steps along the axes that add up to a given distance. */
#include "base/checked.h"
#include "base/compiler.h"
#include "layout/desc.h"

enum { BUDGET = 100000 };

typedef struct {
    int64_t last;   /* the highest step */
    int64_t stride; /* the magnitude of the stride */
    int64_t below;  /* how far the axes after this one reach together */
    int64_t weight;
    int dim;
    bool reversed;
} axis_t;

typedef struct {
    axis_t axes[2 * (MO_MAX_RANK + MO_MAX_BLOCKS) + 1]; /* the longest stride first */
    int count;
    int64_t budget;
} search_t;

static void add_axis(search_t *search, axis_t axis) {
    int at = search->count++;
    for (; at > 0 && search->axes[at - 1].stride < axis.stride; at--)
        search->axes[at] = search->axes[at - 1];
    search->axes[at] = axis;
}

/* A step of the search is `grain` elements, and counts as `scale`. A grain above 1 is the block of
 * a block type, which lies along the last dim. */
static void add_axes(search_t *search, const mo_desc_t *desc, int64_t grain, int64_t scale) {
    mo_digits_t listed;
    mo_desc_list_digits(desc, &listed);
    const mo_digit_t *digits = listed.all;
    for (int d = 0; d < desc->shape.rank; d++) {
        for (int i = listed.first[d + 1] - 1; i >= listed.first[d]; i--) {
            if (digits[i].extent < 2)
                continue;
            axis_t axis = {.last = digits[i].extent - 1,
                           .stride = mo_abs(digits[i].stride) * scale,
                           .weight = digits[i].weight,
                           .dim = d,
                           .reversed = digits[i].stride < 0};
            if (grain > 1 && d == desc->shape.rank - 1)
                axis.last /= grain;
            else if (grain > 1)
                axis.stride = mo_abs(digits[i].stride) / grain * scale;
            add_axis(search, axis);
        }
    }
}

static void measure_reaches(search_t *search) {
    for (int i = search->count - 2; i >= 0; i--) {
        const axis_t *next = &search->axes[i + 1];
        search->axes[i].below = next->below + next->last * next->stride;
    }
}

/* The search has a budget because with interleaved strides these questions are as hard as subset
 * sum. Nested strides take one step for each axis. */
static void list_axes(const mo_desc_t *desc, search_t *search) {
    search->count = 0;
    search->budget = BUDGET;
    add_axes(search, desc, 1, 1);
    measure_reaches(search);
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
    search_t search;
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

static bool can_cover(search_t *search, int level, int64_t distance) {
    if (level == search->count || search->axes[level].stride == 0)
        return distance == 0;
    const axis_t *axis = &search->axes[level];
    const int64_t last = MO_MIN(axis->last, distance / axis->stride);
    for (int64_t step = fewest_steps(axis, distance); step <= last; step++)
        if (--search->budget < 0 || can_cover(search, level + 1, distance - step * axis->stride))
            return true;
    return false;
}

/* Adds a tensor's axes in nibbles, and returns how many nibbles lie at each of their positions. */
static int64_t add_nibble_axes(search_t *search, const mo_desc_t *desc) {
    const mo_dtype_t dtype = desc->shape.dtype;
    const int64_t width = mo_dtype_is_packed(dtype) ? 1 : 2 * (int64_t)mo_dtype_size(dtype);
    add_axes(search, desc, mo_dtype_is_block(dtype) ? mo_unit_elements(dtype) : 1, width);
    return width;
}

/* Whether a 4-bit tensor has a position at `offset`, which may lie outside it. */
static bool has_position(search_t *search, const mo_desc_t *desc, int64_t offset) {
    list_axes(desc, search);
    return offset >= 0 && can_cover(search, 0, offset);
}

/* A tensor's nibbles are the same read from its end. So two tensors meet if a nibble of `low`, and
 * one of `high` counted from its end, add up to where that end is. */
bool mo_descs_meet(const mo_desc_t *low, const mo_desc_t *high, uint64_t bytes_apart,
                   mo_sharing_t sharing) {
    if ((uint64_t)(low->size | high->size) > INT64_MAX / 8)
        return true;
    const int64_t apart = 2 * (int64_t)bytes_apart;
    const bool are_packed =
        mo_dtype_is_packed(low->shape.dtype) && mo_dtype_is_packed(high->shape.dtype);
    search_t search;
    /* A spare last nibble is written as padding, and lies on none of the axes. */
    if (are_packed &&
        ((mo_desc_pads_spare_nibble(low) && has_position(&search, high, low->span - apart)) ||
         (mo_desc_pads_spare_nibble(high) && has_position(&search, low, high->span + apart))))
        return true;
    search.count = 0;
    search.budget = BUDGET;
    /* Neighbouring nibbles count too. */
    const int64_t slack = are_packed && sharing == MO_SHARING_BYTES;
    const int64_t widths = add_nibble_axes(&search, low) + add_nibble_axes(&search, high);
    add_axis(&search, (axis_t){.last = widths - 2 + 2 * slack, .stride = 1});
    int kept = 1;
    for (int i = 1; i < search.count; i++)
        if (search.axes[i].stride == search.axes[kept - 1].stride)
            search.axes[kept - 1].last += search.axes[i].stride ? search.axes[i].last : 0;
        else
            search.axes[kept++] = search.axes[i];
    search.count = kept;
    measure_reaches(&search);
    const int64_t length =
        mo_dtype_is_packed(high->shape.dtype) ? high->span : 2 * (int64_t)high->size;
    return can_cover(&search, 0, apart + length - 1 + slack);
}
