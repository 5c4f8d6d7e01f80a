/* Running a job within one device, as launches of its kernel. */
#include "kernels/blocks.h"
#include "run/run.h"

/* Each of a scatter's tiles looks through the later indices of its launch for duplicates. That
 * search is quadratic, so a launch's rows are limited. Launches run in order, so the last duplicate
 * still wins. */
enum { MOST_SCATTERED_ROWS = 4096 };

typedef struct {
    mo_kernel_job_t *work;
    mo_target_t target;
    mo_row_loop_t rows; /* those of the present launch */
    bool lacks_variant;
} launching_t;

void mo_use_table(mo_kernel_job_t *work, const mo_scale_table_t *table, int first_array) {
    work->places[MO_SCALE_BUFFER] = mo_table_array(table, first_array);
    work->places[MO_ZERO_POINT_BUFFER] = mo_table_array(table, first_array + 1);
    work->types[MO_SCALE_BUFFER] = MO_F32;
    work->types[MO_ZERO_POINT_BUFFER] =
        table->has_zero_points || first_array == MO_HIGH_ARRAY ? MO_S32 : (mo_dtype_t)0;
}

/* The header is compared as bytes, so the traits' own padding is copied too. */
static void describe_type(mo_traits_t *traits, mo_launch_block_t *block, mo_dtype_t dtype) {
    const mo_block_format_t *format = mo_block_format(dtype);
    memcpy(traits, &mo_traits[mo_dtype_is_block(dtype) ? MO_F32 : dtype], sizeof *traits);
    if (mo_dtype_is_block(dtype))
        *block = (mo_launch_block_t){(uint8_t)mo_dtype_size(dtype),
                                     format->code_bits,
                                     format->zero,
                                     format->minimum_at,
                                     format->codes_at,
                                     format->fifth_bits_at,
                                     format->is_mx,
                                     format->values != NULL};
}

static mo_launch_integer_t describe_integer(mo_dtype_t dtype) {
    return (mo_launch_integer_t){mo_traits[dtype].bits,
                                 dtype && mo_traits[dtype].class_of == MO_CLASS_SIGNED};
}

static uint32_t flags_of(const mo_kernel_job_t *work, const mo_launch_types_t *types) {
    const mo_conversion_t *conversion = &work->job->conversion;
    const bool has_one_f32 =
        mo_job_has_block_type(work->job) && types->dst.scalar == types->src.scalar;
    if (work->op == MO_OP_MEASURE)
        return MO_HAS_SCALES;
    return (mo_job_copies_bits(work->job) || has_one_f32 ? MO_COPIES_BITS
            : conversion->saturate                       ? MO_SATURATES
                                                         : 0U) |
           (conversion->scaling == MO_SCALING_QUANTIZE ? MO_QUANTIZES
            : conversion->scaling                      ? MO_DEQUANTIZES
                                                       : 0U) |
           (conversion->adds_zero ? MO_ADDS_ZERO : 0U) |
           (work->types[MO_SCALE_BUFFER] ? MO_HAS_SCALES : 0U) |
           (work->types[MO_ZERO_POINT_BUFFER] ? MO_HAS_ZERO_POINTS : 0U) |
           (work->types[MO_TENSOR_SCALE_BUFFER] ? MO_HAS_TENSOR_SCALE : 0U) |
           (!work->picking                          ? 0U
            : work->picking->loop.indexed == MO_SRC ? MO_GATHERS
                                                    : MO_SCATTERS);
}

static void write_header(mo_launch_header_t *header, const mo_kernel_job_t *work) {
    const mo_conversion_t *conversion = &work->job->conversion;
    const mo_dtype_t src = mo_type_for_kernel(work->job, MO_SRC);
    mo_launch_types_t *types = &header->types;
    describe_type(&types->dst, &types->dst_block,
                  work->op == MO_OP_MEASURE ? MO_F32 : mo_type_for_kernel(work->job, MO_DST));
    describe_type(&types->src, &types->src_block, src);
    memcpy(&types->scale, &mo_traits[work->types[MO_SCALE_BUFFER]], sizeof types->scale);
    if (mo_dtype_is_block(src) && mo_block_format(src)->values)
        memcpy(types->block_values, mo_block_format(src)->values, sizeof types->block_values);
    types->rule = work->rule;
    types->flags = flags_of(work, types);
    types->zero_point = describe_integer(work->types[MO_ZERO_POINT_BUFFER]);
    types->index = describe_integer(work->types[MO_INDEX_BUFFER]);
    header->first_scale = work->first_scale;
    header->first_zero_point = work->first_zero_point;
    if (conversion->scales && !work->types[MO_SCALE_BUFFER]) {
        memcpy(&header->scale, conversion->scales, sizeof header->scale);
        header->zero_point = conversion->zero_points ? *conversion->zero_points : 0;
    }
}

static mo_status_t start_batch(mo_batch_t *batch, const mo_kernel_job_t *work) {
    MO_TRY(mo_batch_start(batch, work->device, work->queue));
    batch->only_builds = work->only_builds;
    for (int k = work->op == MO_OP_MEASURE ? MO_SRC : MO_DST; k < MO_KERNEL_BUFFERS; k++)
        if (work->places[k].handle && (k <= MO_SRC || work->types[k]))
            mo_batch_set_buffer(batch, k, work->places[k]);
    write_header(&batch->arguments.header, work);
    return MO_OK;
}

static mo_status_t end_batch(launching_t *launching, const mo_batch_t *batch, mo_status_t status) {
    launching->work->launches += batch->launches;
    launching->lacks_variant = batch->lacks_variant;
    return status;
}

static mo_status_t add_plan(mo_batch_t *batch, const void *context) {
    const mo_plan_t *plan = context;
    for (const mo_drawn_t *drawn = NULL; (drawn = mo_plan_next(*plan, drawn));)
        MO_TRY(mo_batch_add(drawn, batch));
    return MO_OK;
}

static mo_status_t launch_plan(mo_plan_t plan, void *context) {
    launching_t *launching = context;
    mo_batch_t batch;
    MO_TRY(start_batch(&batch, launching->work));
    return end_batch(launching, &batch, mo_batch_run(&batch, add_plan, &plan));
}

static mo_status_t add_rows(mo_batch_t *batch, const void *context) {
    const launching_t *launching = context;
    return mo_draw_job(launching->work->job, launching->target, &launching->rows, mo_batch_add,
                       batch);
}

/* Launches as many rows from `first` on as one launch takes, and counts them in `launching->rows`.
 */
static MO_NOINLINE mo_status_t launch_rows(launching_t *launching, int64_t first) {
    mo_kernel_job_t work = *launching->work;
    const mo_picking_t *picking = work.picking;
    const int sequential = !picking->loop.indexed;
    const int64_t *strides = picking->loop.loop.stride;
    const mo_dtype_t dtype =
        sequential == MO_DST ? work.job->conversion.dst : work.job->conversion.src;
    work.places[sequential] = mo_place_advance(
        work.places[sequential], (size_t)mo_byte_of(dtype, first * strides[sequential]));
    work.first_scale += (int32_t)(first * strides[MO_SCALE]);
    work.first_zero_point += (int32_t)(first * strides[MO_SCALE]);
    launching->target.misalignment[sequential] =
        mo_place_address(&work.places[sequential]) % MO_VECTOR_BYTES;
    mo_batch_t batch;
    MO_TRY(start_batch(&batch, &work));
    mo_launch_rows_t *rows = &batch.arguments.header.rows;
    launching->rows = picking->loop;
    /* A copy of blocks counts in bytes, of which an element has at most two. */
    const int64_t within_reach = MO_MAX(MO_MAX_REACH / 4 / MO_MAX(strides[sequential], 1), 1),
                  most = picking->index_at      ? (int64_t)batch.room / 2
                         : sequential == MO_SRC ? MOST_SCATTERED_ROWS
                                                : INT64_MAX;
    launching->rows.loop.count =
        MO_MIN(picking->loop.loop.count - first, MO_MIN(within_reach, most));
    *rows = picking->rows;
    rows->count = (uint32_t)launching->rows.loop.count;
    rows->first_index += first * rows->index_stride;
    if (picking->index_at) {
        rows->first_index = (int64_t)(batch.room -= rows->count);
        rows->index_stride = 1;
        for (uint32_t i = 0; i < rows->count && !work.only_builds; i++) {
            const uint64_t index = (uint64_t)picking->index_at(picking->context, first + i);
            batch.arguments.words[batch.room + i] = (uint32_t)MO_MIN(index, UINT32_MAX);
        }
    }
    if (mo_job_copies_bits(work.job) && mo_dtype_is_block(dtype)) {
        int64_t *const steps[] = {&rows->outer_stride, &rows->inner_stride,
                                  &launching->rows.loop.stride[sequential]};
        for (size_t i = 0; i < MO_COUNT(steps); i++)
            *steps[i] = mo_byte_of(dtype, *steps[i]);
    }
    launching->rows.alignment_bits = rows->outer_stride | rows->inner_stride;
    return end_batch(launching, &batch, mo_batch_run(&batch, add_rows, launching));
}

static mo_status_t launch_all(launching_t *launching) {
    const mo_picking_t *picking = launching->work->picking;
    if (!picking)
        return mo_run_planned(launching->work->job, launching->target, launch_plan, launching);
    for (int64_t first = 0; first < picking->loop.loop.count; first += launching->rows.loop.count)
        MO_TRY(launch_rows(launching, first));
    return MO_OK;
}

/* The kernel converts small blocks, and encodes them only where its arithmetic is the CPU's. */
static mo_status_t check_block_types(const mo_kernel_job_t *work) {
    const mo_job_t *job = work->job;
    const mo_dtype_t dst = job->conversion.dst, src = job->conversion.src;
    const bool converts = MO_MAX(mo_unit_elements(dst), mo_unit_elements(src)) == MO_SMALL_BLOCK &&
                          !mo_dtype_is_complex(dst) &&
                          (!mo_dtype_is_block(dst) || work->device->backend.exact_floats);
    return !mo_job_has_block_type(job) || ((converts || dst == src) && !mo_boxes_cut_blocks(job))
               ? MO_OK
               : MO_FAIL(MO_UNSUPPORTED, "the kernel does not convert %s to %s here",
                         mo_dtype_name(src), mo_dtype_name(dst));
}

/* A block with an even size starts with an f16, and so must be aligned to 2 bytes. */
static size_t alignment_mask_for_kernel(mo_dtype_t dtype) {
    return mo_dtype_is_block(dtype) ? ~mo_dtype_size(dtype) & 1
           : dtype                  ? mo_alignment_mask(dtype)
                                    : 0;
}

mo_status_t mo_launch_job(mo_kernel_job_t *work) {
    launching_t launching = {work, .target = {.is_kernel = true, (uint8_t)work->op}};
    MO_TRY(work->op == MO_OP_MEASURE ? MO_OK : check_block_types(work));
    for (int k = 0; k < MO_KERNEL_BUFFERS; k++) {
        const mo_dtype_t dtype = k <= MO_SRC ? mo_type_for_kernel(work->job, k) : work->types[k];
        const uint8_t misalignment =
            work->places[k].handle ? mo_place_address(&work->places[k]) % MO_VECTOR_BYTES : 0;
        if (misalignment & alignment_mask_for_kernel(dtype))
            return MO_FAIL(MO_UNSUPPORTED, "a kernel cannot take misaligned elements");
        if (k <= MO_SRC)
            launching.target.misalignment[k] = misalignment;
    }
    const mo_status_t status = launch_all(&launching);
    /* If a fitted kernel did not compile, the general one does the job. */
    launching.target.is_general = true;
    return launching.lacks_variant ? launch_all(&launching) : status;
}
