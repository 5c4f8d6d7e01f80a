/* Gather and scatter on the host, where one plan is run for every row. */
#include "device/stream.h"
#include "layout/view_shapes.h"
#include "memory/scaled.h"
#include "quant/quantize.h"
#include "tensor/indexing.h"
#include "tensor/scaling.h"

enum {
    SHORT_ROW_BYTES = 512,     /* A row this short takes less time than a kernel's call. */
    PREFETCHED_BYTES = 2048,   /* Main memory delivers about this much within its latency. */
    LONG_ROW_BYTES = 16 << 10, /* Along a row this long, the hardware prefetches well enough. */
    LEAST_ROWS_TO_PEEL = 16,   /* Fewer do not gain from the tensors' own order. */
    NEIGHBOURS = 16            /* In a scatter, so many neighbouring rows go to one thread. */
};

int64_t mo_load_rare_index(const mo_indices_t *indices, int64_t at) {
    const mo_number_t number =
        mo_number_decode(indices->dtype, mo_code_load(indices->dtype, indices->bytes, at));
    return (int64_t)mo_number_encode(MO_S64, number, true);
}

bool mo_rows_are_interleaved(const mo_indexing_t *indexing) {
    const mo_desc_t *desc = mo_operand_of(indexing, indexing->indexed)->desc;
    return desc->block[indexing->axis] == 1 &&
           mo_byte_of(desc->shape.dtype, mo_abs(desc->shape.strides[indexing->axis])) <
               MO_CACHE_LINE;
}

/* Whether every row starts at the same place in a byte or a block as the first. */
static bool rows_start_alike(const mo_desc_t *desc, int axis) {
    const mo_shape_t *shape = &desc->shape;
    if (mo_unit_elements(shape->dtype) == 1)
        return true;
    mo_digits_t digits;
    mo_desc_list_digits(desc, &digits);
    for (int i = digits.first[axis]; i < digits.first[axis + 1]; i++)
        if (digits.all[i].extent > 1 && mo_index_in_unit(shape->dtype, digits.all[i].stride))
            return false;
    return !mo_dtype_is_block(shape->dtype) || axis != shape->rank - 1;
}

/* Threads take whole rows of the destination, so two rows must not share a byte. */
static int count_tasks(const mo_indexing_t *indexing) {
    if (!indexing->stream)
        return 1;
    for (int k = 0; k < MO_COMPONENTS; k++) {
        const mo_memory_t *component = mo_component(indexing->dst, k);
        if (component && mo_dtype_is_packed(component->desc->shape.dtype) &&
            !(component->desc->dense && rows_start_alike(component->desc, indexing->axis)))
            return 1;
    }
    const mo_desc_t *sequential = mo_operand_of(indexing, !indexing->indexed)->desc;
    return (int)MO_MIN(mo_stream_task_count(indexing->stream,
                                            mo_desc_bytes(sequential, sequential->element_count)),
                       indexing->indices.count);
}

/* The rows of one task. A gather's tasks share the positions. A scatter's share the destination, so
 * that duplicates stay in order. */
typedef struct {
    mo_share_t positions;
    int64_t limit;
    int task, tasks_by_index;
} row_share_t;

static row_share_t share_rows(const mo_indexing_t *indexing, int task, int tasks) {
    const bool scatters = indexing->indexed == MO_DST;
    return (row_share_t){scatters || tasks == 1 ? (mo_share_t){0, indexing->indices.count}
                                                : mo_share_of(indexing->indices.count, task, tasks),
                         mo_index_limit(indexing), task, scatters ? tasks : 1};
}

static inline bool has_row(const row_share_t *share, int64_t index) {
    return mo_is_in_range(index, share->limit) &&
           (share->tasks_by_index == 1 ||
            index / NEIGHBOURS % share->tasks_by_index == share->task);
}

typedef struct {
    const mo_indexing_t *indexing;
    int tasks;
    const mo_job_t *job; /* the first row of both operands */
    mo_row_list_t rows;
    const mo_row_plan_t *plan;
    atomic_bool ran_out; /* A row has failed, which on the host can only be for lack of memory. */
} work_t;

/* How to find a row's bytes from those of the first. */
typedef struct {
    const mo_desc_t *blocked; /* NULL if the rows are `pitch` apart */
    int64_t pitch, first;
} row_finder_t;

static row_finder_t finder_for(const mo_desc_t *desc, int axis) {
    return (row_finder_t){desc->block[axis] > 1 ? desc : NULL,
                          mo_byte_of(desc->shape.dtype, desc->shape.strides[axis]),
                          mo_desc_dim_offset(desc, axis, desc->shape.before[axis])};
}

static inline ptrdiff_t find_row(const row_finder_t *finder, int axis, int64_t row) {
    const mo_desc_t *desc = finder->blocked;
    return (
        ptrdiff_t)(MO_LIKELY(!desc)
                       ? row * finder->pitch
                       : mo_byte_of(desc->shape.dtype,
                                    mo_desc_dim_offset(desc, axis, desc->shape.before[axis] + row) -
                                        finder->first));
}

typedef struct {
    mo_indices_t indices;
    row_share_t share;
    row_finder_t by_index, by_position;
    int axis, indexed;
} row_lister_t;

/* Lists up to `most` rows, from position `*next`, which it advances. */
MO_INLINE int list_rows(ptrdiff_t (*offsets)[2], int most, row_lister_t lister, int64_t *next) {
    const int64_t end = MO_MIN(lister.share.positions.end, *next + most);
    int count = 0;
    for (int64_t position = *next; position < end; position++) {
        const int64_t index = mo_index_at(&lister.indices, position);
        if (!has_row(&lister.share, index))
            continue;
        offsets[count][lister.indexed] = find_row(&lister.by_index, lister.axis, index);
        offsets[count++][!lister.indexed] = find_row(&lister.by_position, lister.axis, position);
    }
    *next = end;
    return count;
}

/* A short row takes no longer to copy than to list. So the loop is compiled once more for s64
 * indices, axes without blocks, and a task that takes every index. */
static int list_next_rows(ptrdiff_t (*offsets)[2], int most, const row_lister_t *lister,
                          int64_t *next) {
    if (lister->by_index.blocked || lister->by_position.blocked ||
        lister->share.tasks_by_index > 1 || lister->indices.dtype != MO_S64)
        return list_rows(offsets, most, *lister, next);
    row_lister_t usual = *lister;
    usual.by_index.blocked = usual.by_position.blocked = NULL;
    usual.share.tasks_by_index = 1;
    usual.indices.dtype = MO_S64;
    return list_rows(offsets, most, usual, next);
}

static void copy_rows_of_task(int task, void *context) {
    const work_t *work = context;
    const mo_indexing_t *indexing = work->indexing;
    const int axis = indexing->axis, indexed = indexing->indexed;
    const row_lister_t lister = {indexing->indices,
                                 share_rows(indexing, task, work->tasks),
                                 finder_for(mo_operand_of(indexing, indexed)->desc, axis),
                                 finder_for(mo_operand_of(indexing, !indexed)->desc, axis),
                                 axis,
                                 indexed};
    mo_scratch_t *scratch = mo_scratch_take();
    mo_row_list_t rows = work->rows;
    rows.offsets = (void *)scratch->slab;
    for (int64_t next = lister.share.positions.first; next < lister.share.positions.end;) {
        rows.count = list_next_rows(rows.offsets, sizeof scratch->slab / sizeof *rows.offsets,
                                    &lister, &next);
        mo_run_on_rows(work->job, indexing->dst->binding.place.handle,
                       indexing->src->binding.place.handle, &rows, scratch);
    }
    mo_scratch_return(scratch);
}

static bool lies_outside_axis(const mo_desc_t *desc, int dim, int axis) {
    const mo_shape_t *shape = &desc->shape;
    return desc->block[dim] == 1 && desc->block[axis] == 1 && !mo_dtype_is_packed(shape->dtype) &&
           mo_abs(shape->strides[dim]) > mo_abs(shape->strides[axis]);
}

/* Takes the dims that lie outside the axis in both tensors out of the row, and makes them loops
 * around all rows. Each tensor is then visited in its own order. Returns how many loops there are.
 */
static int peel_outer_dims(mo_nest_loop_t *loops, int64_t *row_dims,
                           const mo_indexing_t *indexing) {
    const mo_desc_t *dst = indexing->dst->desc, *src = indexing->src->desc;
    int count = 0;
    for (int i = dst->shape.rank - 1; i >= 0; i--) {
        const int d = dst->shape.order[i];
        if (row_dims[d] > 1 && lies_outside_axis(dst, d, indexing->axis) &&
            lies_outside_axis(src, d, indexing->axis) &&
            (d != dst->shape.rank - 1 ||
             (!mo_is_quantized(indexing->dst) && !mo_is_quantized(indexing->src)))) {
            loops[count++] =
                (mo_nest_loop_t){row_dims[d],
                                 {mo_byte_of(dst->shape.dtype, dst->shape.strides[d]),
                                  mo_byte_of(src->shape.dtype, src->shape.strides[d])}};
            row_dims[d] = 1;
        }
    }
    return count;
}

mo_status_t mo_copy_rows_on_host(const mo_indexing_t *indexing) {
    const mo_desc_t *const descs[2] = {indexing->dst->desc, indexing->src->desc};
    if (!mo_device_is_host(indexing->dst->binding.place.device) ||
        !mo_device_is_host(indexing->src->binding.place.device) ||
        !rows_start_alike(descs[MO_DST], indexing->axis) ||
        !rows_start_alike(descs[MO_SRC], indexing->axis))
        return MO_UNSUPPORTED;
    mo_streak_t first;
    mo_job_t job;
    mo_region_t region;
    mo_streak_init(&first, indexing, 0, 0);
    int64_t inner[MO_MAX_RANK];
    mo_nest_loop_t outer[MO_MAX_RANK];
    work_t work = {indexing, count_tasks(indexing), &job, .rows.outer = outer};
    memcpy(inner, first.dims, sizeof inner);
    if (indexing->indices.count >= LEAST_ROWS_TO_PEEL)
        work.rows.outer_count = peel_outer_dims(outer, inner, indexing);
    MO_TRY(mo_job_init_region(&job, &region, descs, first.copy.starts, inner, indexing->flags));
    if (mo_boxes_cut_blocks(&job))
        return MO_UNSUPPORTED;
    MO_TRY(mo_stream_join(indexing->stream, &mo_cpu_device));
    const size_t bytes = MO_MAX(mo_job_larger_bytes(&job), 1);
    work.rows.ahead = bytes < LONG_ROW_BYTES ? (int)(PREFETCHED_BYTES / bytes) + 1 : 0;
    work.rows.are_innermost = mo_job_copies_bits(&job) &&
                              mo_unit_elements(job.conversion.dst) == 1 &&
                              (bytes <= SHORT_ROW_BYTES || mo_rows_are_interleaved(indexing));
    if (work.rows.are_innermost) /* That walk orders the outer dims by itself. */
        MO_TRY(mo_job_init_region(&job, &region, descs, first.copy.starts, first.dims,
                                  indexing->flags));
    mo_stream_run(indexing->stream, work.tasks, copy_rows_of_task, &work);
    return MO_OK;
}

/* Describes the first row of an object, in the object's strides, even if it has no rows yet. */
static mo_status_t describe_row(mo_desc_t **out, const mo_desc_t *desc, int axis) {
    int64_t dims[MO_MAX_RANK];
    memcpy(dims, desc->shape.dims, sizeof dims);
    dims[axis] = 1;
    return mo_desc_with_dims(out, desc, dims, desc->shape.keeps_spare);
}

/* Only the descriptors of the stand-ins are read. */
static mo_status_t plan_scaling(mo_row_plan_t *plan, mo_memory_t rows[MO_QUANT_OPERANDS],
                                unsigned flags) {
    mo_memory_t *given[MO_QUANT_OPERANDS];
    for (int k = 0; k < MO_QUANT_OPERANDS; k++)
        given[k] = rows[k].desc ? &rows[k] : NULL;
    flags |= plan->scaled_operand == MO_DST ? plan->flags | MO_QUANTIZE | MO_GIVEN_TENSOR_SCALE
                                            : MO_DEQUANTIZE;
    MO_TRY(mo_quant_plan_create(&plan->scaling, rows[MO_DST].desc, rows[MO_SRC].desc,
                                &(mo_quant_t){sizeof(mo_quant_t), flags, plan->rule, plan->group,
                                              given[MO_SCALE], given[MO_ZERO_POINT],
                                              given[MO_TENSOR_SCALE]}));
    if (!mo_quant_plan_has_script(plan->scaling)) {
        mo_quant_plan_release(plan->scaling);
        plan->scaling = NULL;
    }
    return MO_OK;
}

bool mo_rows_stand_alone(const mo_indexing_t *indexing) {
    const mo_memory_t *dst = indexing->dst, *src = indexing->src,
                      *other = dst->is_scaled ? src : dst;
    if (!mo_either_is_scaled(dst, src))
        return indexing->axis != dst->desc->shape.rank - 1 ||
               (!mo_is_quantized(dst) && !mo_is_quantized(src));
    if (mo_is_quantized(other) || mo_dtype_is_complex(other->desc->shape.dtype))
        return false;
    return !mo_component_is_computed(dst, MO_COMPONENT_SCALES) ||
           (mo_object_scaled(dst)->group[indexing->axis] == 1 &&
            (indexing->indexed == MO_DST ||
             !mo_component_is_computed(dst, MO_COMPONENT_TENSOR_SCALE)));
}

mo_status_t mo_row_plan_init(mo_row_plan_t *plan, const mo_indexing_t *indexing) {
    *plan = (mo_row_plan_t){.scaled_operand = indexing->dst->is_scaled ? MO_DST : MO_SRC};
    if (!mo_rows_stand_alone(indexing))
        return MO_OK;
    mo_memory_t *objects[MO_QUANT_OPERANDS], rows[MO_QUANT_OPERANDS] = {{.desc = NULL}};
    mo_list_operands(objects, indexing->dst, indexing->src);
    mo_status_t status = MO_OK;
    for (int k = 0; k < MO_TENSOR_SCALE && status == MO_OK; k++)
        if (objects[k])
            status = describe_row(&rows[k].desc, objects[k]->desc, indexing->axis);
    if (status == MO_OK)
        memcpy(plan->dims, rows[MO_DST].desc->shape.dims, sizeof plan->dims);
    if (status == MO_OK && objects[MO_SCALE]) {
        const mo_scaled_t *scaled = mo_object_scaled(objects[plan->scaled_operand]);
        plan->rule = scaled->rule;
        plan->flags = scaled->flags;
        memcpy(plan->group, scaled->group, sizeof plan->group);
        rows[MO_TENSOR_SCALE].desc =
            objects[MO_TENSOR_SCALE] ? objects[MO_TENSOR_SCALE]->desc : NULL;
        status = plan_scaling(plan, rows, indexing->flags);
    } else if (status == MO_OK) {
        status = mo_reorder_plan_create_region_with_flags(
            &plan->copy, rows[MO_DST].desc, rows[MO_SRC].desc, plan->dims, indexing->flags);
    }
    for (int k = 0; k < MO_TENSOR_SCALE; k++)
        mo_desc_release(rows[k].desc);
    /* The strides of an empty tensor may leave no room for a row. Its calls are then not planned.
     */
    return status == MO_OUT_OF_MEMORY ? status : MO_OK;
}

void mo_row_plan_drop(const mo_row_plan_t *plan) {
    mo_reorder_plan_release(plan->copy);
    mo_quant_plan_release(plan->scaling);
}

bool mo_row_plan_serves(const mo_row_plan_t *plan, const mo_indexing_t *indexing) {
    const mo_shape_t *to = &indexing->dst->desc->shape, *from = &indexing->src->desc->shape;
    bool serves = true;
    for (int d = 0; d < to->rank; d++)
        serves &= d == indexing->axis || to->dims[d] == plan->dims[d];
    if (plan->copy) {
        const mo_job_t *job = mo_reorder_plan_job(plan->copy);
        return serves && !mo_either_is_scaled(indexing->dst, indexing->src) &&
               to->dtype == job->conversion.dst && from->dtype == job->conversion.src &&
               to->rank == job->dst->shape.rank;
    }
    const mo_memory_t *memory = mo_operand_of(indexing, plan->scaled_operand);
    if (!plan->scaling || !memory->is_scaled || !mo_rows_stand_alone(indexing))
        return false;
    const mo_scaled_t *scaled = mo_object_scaled(memory);
    for (int d = 0; d < to->rank; d++)
        serves &= scaled->group[d] == plan->group[d];
    return serves && scaled->rule == plan->rule && scaled->flags == plan->flags;
}

/* `streak` is one row. */
static bool run_script(const mo_row_plan_t *plan, const mo_streak_t *streak, int axis) {
    mo_memory_t *objects[MO_QUANT_OPERANDS];
    mo_list_operands(objects, streak->copy.dst, streak->copy.src);
    int64_t group[MO_MAX_RANK];
    mo_clear_indices(group, streak->copy.dst->desc->shape.rank);
    group[axis] = mo_divide(streak->starts[plan->scaled_operand][axis], plan->group[axis]);
    return mo_quant_plan_run_at(
        plan->scaling, objects,
        (const int64_t *[]){streak->starts[MO_DST], streak->starts[MO_SRC], group, group, NULL});
}

mo_status_t mo_row_plan_run(const mo_row_plan_t *plan, const mo_indexing_t *indexing,
                            int64_t position, int64_t index) {
    mo_streak_t streak;
    mo_streak_init(&streak, indexing, position, index);
    if (plan->copy)
        return mo_run_planned_region(mo_reorder_plan_job(plan->copy), &streak.copy);
    return mo_stream_stays_out(indexing->stream, 0) && run_script(plan, &streak, indexing->axis)
               ? MO_OK
               : mo_copy_values(&streak.copy);
}

static void scale_rows_of_task(int task, void *context) {
    work_t *work = context;
    mo_indexing_t alone = *work->indexing;
    alone.stream = NULL;
    const row_share_t share = share_rows(&alone, task, work->tasks);
    for (int64_t position = share.positions.first; position < share.positions.end; position++) {
        const int64_t index = mo_index_at(&alone.indices, position);
        if (has_row(&share, index) && mo_row_plan_run(work->plan, &alone, position, index) != MO_OK)
            work->ran_out = true;
    }
}

mo_status_t mo_scale_rows_on_host(const mo_row_plan_t *plan, const mo_indexing_t *indexing) {
    MO_TRY(mo_stream_join(indexing->stream, &mo_cpu_device));
    work_t work = {indexing, count_tasks(indexing), .plan = plan};
    mo_stream_run(indexing->stream, work.tasks, scale_rows_of_task, &work);
    return work.ran_out ? MO_NO_MEMORY_FOR("quantising a row") : MO_OK;
}
