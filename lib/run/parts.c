/* Converting between parts.
 *
 * Most parts make an ordinary job. Blocks of a block type that lie on a device are copied through
 * the host. Those that the other part's layout would cut go by way of rows of f32. */
#include "device/stream.h"
#include "layout/measure.h"
#include "run/slabs.h"

mo_part_t mo_part_in_buffer(mo_desc_t *desc, void *buffer, mo_dtype_t dtype, const mo_desc_t *like,
                            const int64_t *dims) {
    (void)mo_shape_init(&desc->shape, dtype, like->shape.rank, dims);
    for (int i = 0; i < like->shape.rank && !mo_dtype_is_block(like->shape.dtype); i++)
        desc->shape.order[i] = like->shape.order[i];
    (void)mo_desc_measure(desc);
    return (mo_part_t){desc, mo_place_on_host(buffer), NULL};
}

void mo_part_job_init(mo_part_job_t *part, mo_part_t dst, mo_part_t src, const int64_t *dims) {
    mo_job_start(&part->job, dst.desc, src.desc);
    part->job.region = &part->region;
    (void)mo_region_init(&part->region, (const mo_desc_t *[]){dst.desc, src.desc},
                         (const int64_t *[]){dst.start, src.start}, dims);
    part->places[MO_DST] = dst.place;
    part->places[MO_SRC] = src.place;
}

mo_status_t mo_part_job_run(const mo_part_job_t *part, const mo_worker_t *worker) {
    const mo_place_t *places = part->places;
    mo_device_t *device = mo_transfer_device(places);
    if (!mo_device_is_host(device))
        return mo_device_finish(device, mo_stream_queue(worker->stream, device),
                                mo_queue_transfer(&part->job, places, worker->stream));
    mo_run_on_host(&part->job, places[MO_DST].handle, places[MO_SRC].handle, worker->scratch, NULL);
    return MO_OK;
}

static MO_NOINLINE mo_status_t copy_elements(const mo_worker_t *worker, mo_part_t dst,
                                             mo_part_t src, const int64_t *dims, unsigned how) {
    mo_part_job_t part;
    mo_part_job_init(&part, dst, src, dims);
    part.job.conversion.saturate = how & MO_COPY_SATURATING;
    part.job.far = how & MO_COPY_FAR;
    return mo_part_job_run(&part, worker);
}

/* Turns indices of a block type's tensor into those of its bytes. NULL is the origin. */
static const int64_t *in_bytes(int64_t *bytes, const mo_desc_t *blocks, const int64_t *elements) {
    const int last = blocks->shape.rank - 1;
    for (int d = 0; d <= last; d++)
        bytes[d] = !elements  ? 0
                   : d < last ? elements[d]
                              : mo_byte_of(blocks->shape.dtype, elements[d]);
    return bytes;
}

/* Both parts are of one block type. */
static MO_NOINLINE mo_status_t copy_blocks(const mo_worker_t *worker, mo_part_t dst, mo_part_t src,
                                           const int64_t *dims) {
    mo_desc_t to, from;
    int64_t numbers[3][MO_MAX_RANK];
    mo_desc_init_as_bytes(&to, dst.desc);
    mo_desc_init_as_bytes(&from, src.desc);
    return copy_elements(worker,
                         (mo_part_t){&to, dst.place, in_bytes(numbers[0], dst.desc, dst.start)},
                         (mo_part_t){&from, src.place, in_bytes(numbers[1], src.desc, src.start)},
                         in_bytes(numbers[2], src.desc, dims), 0);
}

/* Encodes or decodes. One part is blocks, which may be on a device, and the other is rows of f32 on
 * the host. */
static MO_NOINLINE mo_status_t code(const mo_worker_t *worker, mo_part_t dst, mo_part_t src,
                                    const int64_t *dims, unsigned how) {
    const bool decodes = mo_dtype_is_block(src.desc->shape.dtype);
    const mo_part_t blocks = decodes ? src : dst;
    if (mo_device_is_host(blocks.place.device))
        return copy_elements(worker, dst, src, dims, how);
    mo_desc_t desc;
    const mo_part_t staged =
        mo_part_in_buffer(&desc, worker->spare, blocks.desc->shape.dtype, blocks.desc, dims);
    if (decodes)
        MO_TRY(copy_blocks(worker, staged, src, dims));
    MO_TRY(copy_elements(worker, decodes ? dst : staged, decodes ? staged : src, dims, how));
    return decodes ? MO_OK : copy_blocks(worker, dst, staged, dims);
}

static MO_NOINLINE bool make_one_job(mo_part_t dst, mo_part_t src, const int64_t *dims) {
    if (!mo_dtype_is_block(dst.desc->shape.dtype) && !mo_dtype_is_block(src.desc->shape.dtype))
        return true;
    mo_part_job_t part;
    mo_part_job_init(&part, dst, src, dims);
    return mo_device_is_host(dst.place.device) && mo_device_is_host(src.place.device) &&
           !mo_boxes_cut_blocks(&part.job);
}

static bool has_rows_of_f32(mo_part_t part) {
    const mo_shape_t *shape = &part.desc->shape;
    return shape->dtype == MO_F32 && mo_device_is_host(part.place.device) && !shape->block_count;
}

mo_status_t mo_copy_part(const mo_worker_t *worker, mo_part_t dst, mo_part_t src,
                         const int64_t *dims, unsigned how) {
    const bool encodes = mo_dtype_is_block(dst.desc->shape.dtype),
               decodes = mo_dtype_is_block(src.desc->shape.dtype);
    if (make_one_job(dst, src, dims))
        return copy_elements(worker, dst, src, dims, how);
    if (dst.desc->shape.dtype == src.desc->shape.dtype)
        return copy_blocks(worker, dst, src, dims);
    if (has_rows_of_f32(src) || has_rows_of_f32(dst))
        return code(worker, dst, src, dims, how);
    const mo_part_t rows = mo_part_in_buffer(worker->values_desc, worker->values, MO_F32,
                                             (decodes ? src : dst).desc, dims);
    MO_TRY(decodes ? code(worker, rows, src, dims, 0)
                   : copy_elements(worker, rows, src, dims, how & MO_COPY_FAR));
    return encodes ? code(worker, dst, rows, dims, 0) : copy_elements(worker, dst, rows, dims, how);
}

typedef struct {
    const mo_job_t *job;
    mo_place_t places[2];
    unsigned how;
} block_job_t;

static mo_status_t convert_slab(const mo_slab_t *slab, const mo_worker_t *worker, void *context) {
    const block_job_t *blocks = context;
    const mo_job_t *job = blocks->job;
    int64_t starts[2][MO_MAX_RANK] = {{0}};
    for (int k = MO_DST; k <= MO_SRC; k++) {
        const int64_t *first = job->region ? job->region->starts[k] : NULL;
        for (int d = 0; d < job->dst->shape.rank; d++)
            starts[k][d] = slab->start[d] + (first ? first[d] : 0);
    }
    return mo_copy_part(worker, (mo_part_t){job->dst, blocks->places[MO_DST], starts[MO_DST]},
                        (mo_part_t){job->src, blocks->places[MO_SRC], starts[MO_SRC]}, slab->dims,
                        blocks->how);
}

mo_status_t mo_run_block_types(const mo_job_t *job, mo_place_t dst, mo_place_t src,
                               mo_stream_t *stream) {
    if (job->dst->element_count == 0)
        return MO_OK;
    mo_workers_t workers;
    MO_TRY(mo_workers_take(&workers, mo_job_larger_bytes(job),
                           mo_device_is_host(dst.device) && mo_device_is_host(src.device), stream));
    block_job_t blocks = {job, {dst, src}, workers.far};
    blocks.how |= job->conversion.saturate ? MO_COPY_SATURATING : 0;
    mo_slab_t whole = {.start = {0}};
    memcpy(whole.dims, job->region ? job->region->dims : job->dst->shape.dims,
           (size_t)job->dst->shape.rank * sizeof whole.dims[0]);
    const bool decodes = mo_dtype_is_block(job->conversion.src);
    mo_grid_t grid;
    mo_grid_init(&grid, &whole,
                 &(mo_grid_limits_t){{decodes ? job->src : job->dst, decodes ? job->dst : job->src},
                                     .most_elements = workers.capacity});
    /* A region may start on an odd nibble, whatever its slabs do. */
    const bool threads_are_safe = job->region ? !mo_dtype_is_packed(job->conversion.dst)
                                              : !mo_slabs_may_share_bytes(job->dst, grid.slab_dims);
    const mo_status_t status =
        mo_work_on_slabs(&grid, &workers, threads_are_safe, convert_slab, &blocks);
    mo_workers_return(&workers);
    return status;
}
