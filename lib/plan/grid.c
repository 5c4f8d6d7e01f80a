#include "plan/grid.h"

#include "base/compiler.h"

/* One of the two tensors, as a slab grows. */
typedef struct {
    const mo_desc_t *desc;
    mo_digits_t digits;
    bool full;
} side_t;

/* The elements that follow each other in a slab. `*dim` is where it must grow for more, or -1. */
static int64_t find_run(const side_t *side, const mo_grid_t *grid, int *dim) {
    int64_t run = INT64_MAX;
    *dim = -1;
    for (int d = 0; d < grid->shape->rank; d++) {
        if (grid->step[d] == grid->whole.dims[d])
            continue;
        for (int i = side->digits.first[d]; i < side->digits.first[d + 1]; i++) {
            const mo_digit_t *digit = &side->digits.all[i];
            const int64_t turns = MO_MAX(grid->step[d] / digit->weight, 1);
            const int64_t reach = digit->stride ? turns * mo_abs(digit->stride) : INT64_MAX - 1;
            if (turns < digit->extent && reach < run) {
                run = reach;
                *dim = d;
            }
        }
    }
    return run;
}

static int64_t count_groups(const mo_grid_t *grid, const int64_t *group) {
    int64_t count = 1;
    for (int d = 0; d < grid->shape->rank; d++)
        count *= group ? mo_ceil_div(grid->step[d], group[d]) : grid->step[d];
    return count;
}

int64_t mo_grid_volume(const mo_grid_t *grid) {
    return count_groups(grid, NULL);
}

static bool try_step(mo_grid_t *grid, int dim, int64_t step, const mo_grid_limits_t *limits,
                     bool any_volume) {
    const int64_t before = grid->step[dim];
    grid->step[dim] = step && step < grid->whole.dims[dim] ? step : grid->whole.dims[dim];
    if (count_groups(grid, limits->group) <= limits->most_groups &&
        (any_volume || mo_grid_volume(grid) <= limits->most_elements))
        return true;
    grid->step[dim] = before;
    return false;
}

/* The side with the shorter run grows: to whole blocks if it can, and else to twice the size. */
static void grow(mo_grid_t *grid, const mo_grid_limits_t *limits) {
    side_t sides[2];
    for (int k = 0; k < 2; k++) {
        sides[k].full = false;
        mo_desc_list_digits(sides[k].desc = limits->descs[k], &sides[k].digits);
    }
    while (!sides[0].full || !sides[1].full) {
        int dims[2];
        const int64_t runs[] = {find_run(&sides[0], grid, &dims[0]),
                                find_run(&sides[1], grid, &dims[1])};
        const int k = sides[0].full || (!sides[1].full && runs[1] < runs[0]), d = dims[k];
        if (d < 0)
            return;
        const int64_t step = grid->step[d], block = sides[k].desc->block[d];
        sides[k].full = !(step % block && try_step(grid, d, mo_lcm(step, block), limits, false)) &&
                        !try_step(grid, d, step > INT64_MAX / 2 ? 0 : 2 * step, limits,
                                  runs[k] < limits->least_run);
    }
}

void mo_grid_init(mo_grid_t *grid, const mo_slab_t *whole, const mo_grid_limits_t *limits) {
    const mo_shape_t *shape = grid->shape = &limits->descs[0]->shape;
    for (int d = 0; d < shape->rank; d++) {
        grid->whole.start[d] = whole ? whole->start[d] : 0;
        grid->step[d] = grid->whole.dims[d] = whole ? whole->dims[d] : shape->dims[d];
    }
    grid->count = 1;
    if (mo_grid_volume(grid) <= limits->most_elements &&
        count_groups(grid, limits->group) <= limits->most_groups)
        return;
    for (int d = 0; d < shape->rank; d++)
        grid->step[d] = limits->group ? limits->group[d] : 1;
    grow(grid, limits);
    for (int d = 0; d < shape->rank; d++)
        grid->count *= mo_ceil_div(grid->whole.dims[d], grid->step[d]);
}

void mo_grid_slab(const mo_grid_t *grid, int64_t index, mo_slab_t *slab) {
    for (int i = grid->shape->rank - 1; i >= 0; i--) {
        const int d = grid->shape->order[i];
        int64_t skipped = 0;
        if (grid->step[d] < grid->whole.dims[d]) {
            const int64_t across = mo_ceil_div(grid->whole.dims[d], grid->step[d]);
            skipped = index % across * grid->step[d];
            index /= across;
        }
        slab->start[d] = grid->whole.start[d] + skipped;
        slab->dims[d] = MO_MIN(grid->step[d], grid->whole.dims[d] - skipped);
    }
}

int64_t mo_grid_distance_to_next(const mo_grid_t *grid, const mo_slab_t *slab,
                                 const int64_t *strides) {
    int64_t distance = 0;
    for (int i = grid->shape->rank - 1; i >= 0; i--) {
        const int d = grid->shape->order[i];
        const int64_t skipped = slab->start[d] - grid->whole.start[d];
        if (grid->step[d] < grid->whole.dims[d] - skipped)
            return distance + grid->step[d] * strides[d];
        distance -= skipped * strides[d];
    }
    return 0;
}

/* They cannot if only the outermost dim is cut, on whole bytes; or if the two nibbles of each byte
 * are neighbours on one dim, which is cut between such pairs. */
bool mo_slabs_may_share_bytes(const mo_desc_t *desc, const int64_t *step) {
    const mo_shape_t *shape = &desc->shape;
    if (!mo_dtype_is_packed(shape->dtype))
        return false;
    mo_digits_t digits;
    mo_desc_list_digits(desc, &digits);
    bool only_outermost = desc->dense && !desc->padding_size, in_pairs = desc->origin % 2 == 0,
         is_outermost = true;
    for (int i = 0; i < shape->rank; i++) {
        const int d = shape->order[i];
        const bool is_cut = step[d] < shape->dims[d];
        only_outermost &= !is_cut || (is_outermost && desc->block[d] == 1 &&
                                      (step[d] % 2 == 0 || shape->strides[d] % 2 == 0));
        is_outermost &= shape->dims[d] == 1;
        for (int j = digits.first[d]; j < digits.first[d + 1]; j++) {
            const mo_digit_t *digit = &digits.all[j];
            if (digit->extent > 1 && digit->stride % 2)
                in_pairs &= digit->stride == 1 && digit->weight == 1 &&
                            (!is_cut || (step[d] | shape->before[d]) % 2 == 0);
        }
    }
    return !only_outermost && !in_pairs;
}
