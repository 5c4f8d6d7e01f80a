/* A grid starts from the smallest slab that is allowed. Those slabs make a nest with a loop for
 * each dim, and the grid's own slab is a tile of that nest. */
#include "plan/grid.h"

static int64_t count_groups(const mo_grid_t *grid, const int64_t *group) {
    int64_t count = 1;
    for (int d = 0; d < grid->shape->rank; d++)
        count *= group ? mo_ceil_div(grid->slab_dims[d], group[d]) : grid->slab_dims[d];
    return count;
}

int64_t mo_grid_volume(const mo_grid_t *grid) {
    return count_groups(grid, NULL);
}

/* How many slabs of the present dims the limits have room for. It may be 0. */
static int64_t room_for(const mo_grid_t *grid, const mo_grid_limits_t *limits,
                        int64_t most_elements) {
    const int64_t room = most_elements / mo_grid_volume(grid);
    return limits->most_groups
               ? MO_MIN(room, limits->most_groups / count_groups(grid, limits->group))
               : room;
}

/* Changes the slab's length on one dim, if the slab then still fits. A length of 0 has overflowed.
 */
static bool try_length(mo_grid_t *grid, int dim, int64_t length, const mo_grid_limits_t *limits,
                       int64_t most_elements) {
    const int64_t before = grid->slab_dims[dim];
    grid->slab_dims[dim] =
        length && length < grid->whole.dims[dim] ? length : grid->whole.dims[dim];
    if (room_for(grid, limits, most_elements))
        return true;
    grid->slab_dims[dim] = before;
    return false;
}

/* Widens the slab to a tensor's whole blocks and to the least run, as far as the limits allow.
 * Returns the run that the slab then has in that tensor. */
static int64_t widen_for(mo_grid_t *grid, const mo_desc_t *desc, const mo_grid_limits_t *limits) {
    const int rank = grid->shape->rank;
    int64_t *slab_dims = grid->slab_dims, run = 1;
    for (int d = 0; d < rank && desc->shape.block_count; d++)
        if (try_length(grid, d, mo_lcm(slab_dims[d], desc->block[d]), limits,
                       limits->most_elements))
            run *= desc->block[d];
    for (int i = rank - 1; i >= 0; i--) {
        const int d = desc->shape.order[i];
        while (slab_dims[d] < grid->whole.dims[d] &&
               run * mo_ceil_div(slab_dims[d], desc->block[d]) < limits->least_run &&
               try_length(grid, d, 2 * slab_dims[d], limits, INT64_MAX)) {
        }
        run *= mo_ceil_div(slab_dims[d], desc->block[d]);
        if (slab_dims[d] < grid->whole.dims[d])
            break;
    }
    return MO_MIN(run, INT32_MAX);
}

static MO_NOINLINE void fit_steps(mo_grid_t *grid, const mo_grid_limits_t *limits) {
    const int rank = grid->shape->rank, *order = grid->shape->order;
    mo_tile_limits_t tile_limits = {.enough = INT64_MAX};
    for (int k = 0; k < 2; k++)
        tile_limits.weight[k] = widen_for(grid, limits->descs[k], limits);
    tile_limits.room = MO_MAX(room_for(grid, limits, limits->most_elements), 1);
    /* A tile looks at the source's strides only for their order, so a dim's place will do. */
    int64_t places[MO_MAX_RANK];
    for (int i = 0; i < rank; i++)
        places[limits->descs[1]->shape.order[i]] = rank - i;
    mo_nest_t slabs;
    slabs.zeros = 0;
    slabs.count = rank;
    for (int i = 0; i < rank; i++) {
        const int d = order[rank - 1 - i];
        slabs.loops[i] = (mo_nest_loop_t){mo_ceil_div(grid->whole.dims[d], grid->slab_dims[d]),
                                          {[MO_SRC] = places[d]}};
    }
    mo_tile_t tile;
    mo_tile_init(&tile, &slabs);
    mo_tile_fit(&tile, tile_limits);
    for (int i = 0; i < rank; i++) {
        const int d = order[rank - 1 - i];
        grid->slab_dims[d] = tile.take[i] == slabs.loops[i].count
                                 ? grid->whole.dims[d]
                                 : tile.take[i] * grid->slab_dims[d];
    }
    grid->count = mo_tile_count(&tile);
}

void mo_grid_init(mo_grid_t *grid, const mo_slab_t *whole, const mo_grid_limits_t *limits) {
    const mo_shape_t *shape = grid->shape = &limits->descs[0]->shape;
    const int last = shape->rank - 1;
    for (int d = 0; d <= last; d++) {
        grid->whole.start[d] = whole ? whole->start[d] : 0;
        grid->slab_dims[d] = grid->whole.dims[d] = whole ? whole->dims[d] : shape->dims[d];
    }
    grid->count = 1;
    if (mo_grid_volume(grid) <= limits->most_elements &&
        (!limits->most_groups || count_groups(grid, limits->group) <= limits->most_groups))
        return;
    for (int d = 0; d <= last; d++)
        grid->slab_dims[d] = limits->group ? MO_MIN(limits->group[d], grid->whole.dims[d]) : 1;
    for (int k = 0; k < 2; k++) {
        const mo_dtype_t dtype = limits->descs[k]->shape.dtype;
        if (mo_dtype_is_block(dtype))
            grid->slab_dims[last] = MO_MIN(mo_lcm(grid->slab_dims[last], mo_unit_elements(dtype)),
                                           grid->whole.dims[last]);
    }
    fit_steps(grid, limits);
}

void mo_grid_slab(const mo_grid_t *grid, int64_t index, mo_slab_t *slab) {
    for (int i = grid->shape->rank - 1; i >= 0; i--) {
        const int d = grid->shape->order[i];
        int64_t skipped = 0;
        if (grid->slab_dims[d] < grid->whole.dims[d]) {
            const int64_t across = mo_ceil_div(grid->whole.dims[d], grid->slab_dims[d]);
            skipped = index % across * grid->slab_dims[d];
            index /= across;
        }
        slab->start[d] = grid->whole.start[d] + skipped;
        slab->dims[d] = MO_MIN(grid->slab_dims[d], grid->whole.dims[d] - skipped);
    }
}

int64_t mo_grid_distance_to_next(const mo_grid_t *grid, const mo_slab_t *slab,
                                 const int64_t *strides) {
    int64_t distance = 0;
    for (int i = grid->shape->rank - 1; i >= 0; i--) {
        const int d = grid->shape->order[i];
        const int64_t skipped = slab->start[d] - grid->whole.start[d];
        if (grid->slab_dims[d] < grid->whole.dims[d] - skipped)
            return distance + grid->slab_dims[d] * strides[d];
        distance -= skipped * strides[d];
    }
    return 0;
}

/* Slabs share no byte if only the outermost dim is cut, on whole bytes. Nor do they if the two
 * nibbles of each byte are neighbours on one dim, which is cut only between such pairs. */
bool mo_slabs_may_share_bytes(const mo_desc_t *desc, const int64_t *slab_dims) {
    const mo_shape_t *shape = &desc->shape;
    if (!mo_dtype_is_packed(shape->dtype))
        return false;
    mo_digits_t digits;
    mo_desc_list_digits(desc, &digits);
    bool only_outermost = desc->dense && !desc->padding_size, in_pairs = desc->origin % 2 == 0,
         is_outermost = true;
    for (int i = 0; i < shape->rank; i++) {
        const int d = shape->order[i];
        const bool is_cut = slab_dims[d] < shape->dims[d];
        only_outermost &= !is_cut || (is_outermost && desc->block[d] == 1 &&
                                      (slab_dims[d] % 2 == 0 || shape->strides[d] % 2 == 0));
        is_outermost &= shape->dims[d] == 1;
        for (int j = digits.first[d]; j < digits.first[d + 1]; j++) {
            const mo_digit_t *digit = &digits.all[j];
            if (digit->extent > 1 && digit->stride % 2)
                in_pairs &= digit->stride == 1 && digit->weight == 1 &&
                            (!is_cut || (slab_dims[d] | shape->before[d]) % 2 == 0);
        }
    }
    return !only_outermost && !in_pairs;
}
