#include "tensor/scaling.h"

#include "device/stream.h"
#include "memory/scaled.h"
#include "memory/window.h"
#include "quant/quantize.h"
#include "tensor/clone.h"

/* The most elements in a slab of f32. A device's are larger, as each costs several launches. */
enum { HOST_SLAB = 128 << 10, DEVICE_SLAB = 4 << 20 };

enum { READY_SCALINGS = 16 };

/* The quantisation of a region, as a job between windows. Arrays are by the job's operands. */
typedef struct {
    mo_latch_t latch;
    bool is_allocated;
    mo_quant_job_t job;
    mo_memory_t *objects[MO_QUANT_OPERANDS];
    mo_component_range_t groups; /* where the windows on the scales and zero points lie */
    mo_window_t windows[MO_TENSOR_SCALE];
} scaling_t;

/* Windows are too large for a stack that the quantisation then needs. A few are kept ready, so that
 * a store of many pieces does not run out of memory halfway. */
static mo_status_t take_scaling(scaling_t **out) {
    static scaling_t ready[READY_SCALINGS];
    for (*out = ready; *out < ready + READY_SCALINGS; ++*out)
        if (mo_latch_take(&(*out)->latch) != MO_LATCH_BUSY)
            return MO_OK;
    if (!(*out = malloc(sizeof **out)))
        return MO_NO_MEMORY_FOR("the windows of a quantisation");
    (*out)->is_allocated = true;
    return MO_OK;
}

static mo_status_t return_scaling(scaling_t *scaling, mo_status_t status) {
    if (scaling->is_allocated)
        free(scaling); /* NOLINT(*.Malloc): one that is kept ready is never marked so */
    else
        mo_latch_open(&scaling->latch);
    return status;
}

/* On each dim, the region starts where a group does or lies within one.  */
static mo_status_t open_windows(scaling_t *scaling, const mo_region_copy_t *copy) {
    const int side = copy->dst->is_scaled ? MO_DST : MO_SRC;
    mo_memory_t **objects = scaling->objects;
    mo_list_operands(objects, copy->dst, copy->src);
    const mo_memory_t *memory = objects[side];
    const mo_scaled_t *scaled = mo_object_scaled(memory);
    mo_component_range_t *groups = &scaling->groups;
    mo_find_component_range(groups, memory, MO_COMPONENT_SCALES, copy->starts[side], copy->dims);
    for (int k = 0; k < MO_TENSOR_SCALE; k++)
        if (objects[k])
            objects[k] = mo_window_open(&scaling->windows[k], objects[k],
                                        k < MO_SCALE ? copy->starts[k] : groups->start,
                                        k < MO_SCALE ? copy->dims : groups->dims);
    unsigned flags = copy->flags | (side == MO_DST ? scaled->flags | MO_QUANTIZE : MO_DEQUANTIZE);
    if (!mo_copy_computes_tensor_scale(copy))
        flags |= MO_GIVEN_TENSOR_SCALE;
    const mo_quant_t quant = {sizeof quant,
                              flags,
                              scaled->rule,
                              scaled->group,
                              objects[MO_SCALE],
                              objects[MO_ZERO_POINT],
                              objects[MO_TENSOR_SCALE]};
    return mo_quant_job_init(&scaling->job, objects[MO_DST]->desc, objects[MO_SRC]->desc, &quant,
                             0);
}

static mo_status_t scale_piece(const mo_region_copy_t *copy) {
    scaling_t *scaling = NULL;
    MO_TRY(take_scaling(&scaling));
    const mo_status_t status = open_windows(scaling, copy);
    return return_scaling(
        scaling,
        status == MO_OK ? mo_quant_job_run(&scaling->job, scaling->objects, copy->stream) : status);
}

/* On each dim, a region that starts within a group and goes on past it has two pieces: its head,
 * which is the rest of that group, and all that follows. */
mo_status_t mo_scale_region(const mo_region_copy_t *copy) {
    const int side = copy->dst->is_scaled ? MO_DST : MO_SRC, rank = copy->dst->desc->shape.rank;
    const int64_t *group = mo_object_scaled(side == MO_DST ? copy->dst : copy->src)->group;
    int64_t heads[MO_MAX_RANK], starts[2][MO_MAX_RANK], dims[MO_MAX_RANK];
    unsigned cut_dims = 0;
    for (int d = 0; d < rank; d++) {
        heads[d] = group[d] - mo_start_of(copy, side, d) % group[d];
        cut_dims |= (unsigned)(heads[d] < group[d] && heads[d] < copy->dims[d]) << d;
    }
    const mo_region_copy_t piece = {
        copy->dst,   copy->src,    {starts[MO_DST], starts[MO_SRC]}, dims,
        copy->flags, copy->stream, copy->may_compute_tensor_scale};
    /* `past` runs through the subsets of the cut dims, on which the piece lies past the head. */
    for (unsigned past = cut_dims;; past = (past - 1) & cut_dims) {
        for (int d = 0; d < rank; d++) {
            const int64_t skipped = past >> d & 1 ? heads[d] : 0;
            starts[MO_DST][d] = mo_start_of(copy, MO_DST, d) + skipped;
            starts[MO_SRC][d] = mo_start_of(copy, MO_SRC, d) + skipped;
            dims[d] = (cut_dims & ~past) >> d & 1 ? heads[d] : copy->dims[d] - skipped;
        }
        MO_TRY(scale_piece(&piece));
        if (!past)
            return MO_OK;
    }
}

/* Sets up a store to every group that the region touches. Its source is only a stand-in. */
static mo_status_t plan_store(scaling_t *scaling, const mo_region_copy_t *copy) {
    const int64_t *group = mo_object_scaled(copy->dst)->group;
    int64_t start[MO_MAX_RANK], dims[MO_MAX_RANK];
    for (int d = 0; d < copy->dst->desc->shape.rank; d++) {
        const int64_t into = mo_start_of(copy, MO_DST, d) % group[d];
        start[d] = mo_start_of(copy, MO_DST, d) - into;
        dims[d] = copy->dims[d] + into;
    }
    return open_windows(scaling, &(mo_region_copy_t){copy->dst,
                                                     copy->dst,
                                                     {start, start},
                                                     dims,
                                                     .may_compute_tensor_scale =
                                                         mo_copy_computes_tensor_scale(copy)});
}

mo_status_t mo_check_scales_for_store(const mo_region_copy_t *copy) {
    scaling_t *scaling = NULL;
    MO_TRY(take_scaling(&scaling));
    mo_status_t status = plan_store(scaling, copy);
    if (status == MO_OK)
        status = mo_check_given_scales(&scaling->job, scaling->objects, scaling->groups.start,
                                       copy->stream);
    return return_scaling(scaling, status);
}

static mo_status_t copy_either_way(const mo_region_copy_t *copy) {
    return copy->dst->is_scaled || copy->src->is_scaled ? mo_scale_region(copy)
                                                        : mo_run_region(copy, NULL);
}

/* Copies a slab of the region from the source to the start of `values` or, for MO_DST, from there
 * to the destination. */
static mo_status_t copy_slab(const mo_region_copy_t *copy, const mo_slab_t *slab,
                             mo_memory_t *values, int operand) {
    int64_t start[MO_MAX_RANK] = {0};
    for (int d = 0; d < values->desc->shape.rank; d++)
        start[d] = mo_start_of(copy, operand, d) + slab->start[d];
    return copy_either_way(
        operand == MO_DST
            ? &(mo_region_copy_t){copy->dst,
                                  values,
                                  {start, NULL},
                                  slab->dims,
                                  copy->flags,
                                  copy->stream,
                                  copy->may_compute_tensor_scale}
            : &(mo_region_copy_t){
                  values, copy->src, {NULL, start}, slab->dims, 0, .stream = copy->stream});
}

static mo_status_t get_job_of_store(mo_quant_job_t *job, const mo_region_copy_t *copy) {
    scaling_t *scaling = NULL;
    MO_TRY(take_scaling(&scaling));
    const mo_status_t status = plan_store(scaling, copy);
    *job = scaling->job;
    memset(job->descs, 0, sizeof job->descs); /* Those were the windows'. */
    return return_scaling(scaling, status);
}

/* A smaller slab leaves stale values in the buffer, but those have been measured already. */
static MO_NOINLINE mo_status_t compute_tensor_scale(const mo_region_copy_t *copy,
                                                    const mo_grid_t *grid, mo_memory_t *values) {
    mo_quant_job_t job;
    MO_TRY(get_job_of_store(&job, copy));
    int32_t high = 0;
    for (int64_t i = 0; i < grid->count; i++) {
        mo_slab_t slab;
        mo_grid_slab(grid, i, &slab);
        MO_TRY(copy_slab(copy, &slab, values, MO_SRC));
        MO_TRY(mo_stream_wait(copy->stream));
        mo_measure_run(&high, &job, values->binding.place.handle, values->desc->element_count);
    }
    const float scale = mo_tensor_scale_for(&job, high);
    uint8_t element[MO_MAX_ELEMENT_SIZE] = {0};
    memcpy(element, &scale, sizeof scale);
    return mo_memory_write_pattern(mo_component(copy->dst, MO_COMPONENT_TENSOR_SCALE), element,
                                   copy->stream);
}

mo_status_t mo_requantize_region(const mo_region_copy_t *copy) {
    const mo_memory_t *dst = copy->dst;
    const bool measures = mo_copy_computes_tensor_scale(copy);
    mo_device_t *device = measures ? &mo_cpu_device : dst->binding.place.device;
    mo_slab_t slab = {.start = {0}};
    for (int d = 0; d < dst->desc->shape.rank; d++)
        slab.dims[d] = copy->dims[d];
    mo_grid_t grid;
    mo_grid_init(&grid, &slab,
                 &(mo_grid_limits_t){{dst->desc, copy->src->desc},
                                     mo_device_is_host(device) ? HOST_SLAB : DEVICE_SLAB,
                                     .group = mo_component_is_computed(dst, MO_COMPONENT_SCALES)
                                                  ? mo_object_scaled(dst)->group
                                                  : NULL});
    mo_memory_t *values = NULL;
    MO_TRY(mo_create_plain(&values, MO_F32, dst->desc, grid.slab_dims,
                           mo_device_is_host(device) ? NULL : device));
    mo_status_t status =
        measures && grid.count > 1 ? compute_tensor_scale(copy, &grid, values) : MO_OK;
    for (int64_t i = 0; i < grid.count && status == MO_OK; i++) {
        mo_grid_slab(&grid, i, &slab);
        status = copy_slab(copy, &slab, values, MO_SRC);
        if (status == MO_OK)
            status = copy_slab(copy, &slab, values, MO_DST);
    }
    mo_memory_release(values);
    return status;
}
