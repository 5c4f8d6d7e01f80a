/* Running a checked job on two objects, whole or on a region, wherever they lie. */
#include "tensor/copy.h"

#include "base/checked.h"
#include "device/stream.h"
#include "memory/memory.h"
#include "run/slabs.h"

#include <string.h>

static mo_status_t run_on_host(const mo_job_t *job, const mo_memory_t *dst, const mo_memory_t *src,
                               mo_stream_t *stream) {
    MO_TRY(mo_stream_join(stream, &mo_cpu_device));
    void *from = src->binding.place.handle, *copy = NULL;
    if (mo_meet_in_file(job, dst, src)) {
        if (!(copy = malloc(job->src->size)))
            return MO_NO_MEMORY_FOR("a copy of the source, which the destination maps too");
        from = memcpy(copy, from, job->src->size);
    }
    mo_status_t status = MO_OK;
    if (MO_UNLIKELY(mo_job_has_block_type(job)) && mo_boxes_cut_blocks(job))
        status = mo_run_block_types(job, dst->binding.place, mo_place_on_host(from), stream);
    else
        mo_run_on_host(job, dst->binding.place.handle, from, NULL, stream);
    if (copy)
        free(copy);
    return status;
}

static mo_status_t run_on_devices(const mo_job_t *job, mo_memory_t *dst, const mo_memory_t *src,
                                  mo_stream_t *stream) {
    const mo_place_t places[2] = {dst->binding.place, src->binding.place};
    mo_device_t *device = mo_transfer_device(places);
    MO_TRY(mo_stream_join(stream, device));
    return mo_memory_submit(stream, device, mo_queue_transfer(job, places, stream), dst, src);
}

/* It pads too. MO_UNSUPPORTED if the blocks must go by way of the host. */
static MO_NOINLINE mo_status_t run_blocks_within_device(const mo_job_t *job, mo_memory_t *dst,
                                                        const mo_memory_t *src,
                                                        mo_stream_t *stream) {
    mo_device_t *device = dst->binding.place.device;
    if (device != src->binding.place.device || !device->backend.build || !job->dst->size)
        return MO_UNSUPPORTED;
    MO_TRY(mo_stream_join(stream, device));
    const mo_place_t to = mo_place_advance(dst->binding.place, mo_job_skipped(job, MO_DST)),
                     from = mo_place_advance(src->binding.place, mo_job_skipped(job, MO_SRC));
    const size_t size = job->dst->size;
    void *queue = mo_stream_queue(stream, device);
    return mo_memory_submit(
        stream, device,
        mo_job_wants_kernel(job)
            ? mo_launch_job(&(mo_kernel_job_t){job, device, queue, .places = {to, from}})
            : mo_place_queue_rows(to, size, from, size, size, 1, queue),
        dst, src);
}

/* The job reads no byte that it writes. */
static mo_status_t run_apart(const mo_job_t *job, mo_memory_t *dst, const mo_memory_t *src,
                             mo_stream_t *stream) {
    if (mo_device_is_host(dst->binding.place.device) &&
        mo_device_is_host(src->binding.place.device)) {
        MO_TRY(run_on_host(job, dst, src, stream));
    } else if (mo_job_has_block_type(job)) {
        const mo_status_t status = run_blocks_within_device(job, dst, src, stream);
        if (status != MO_UNSUPPORTED)
            return status;
        MO_TRY(mo_run_block_types(job, dst->binding.place, src->binding.place, stream));
    } else {
        return run_on_devices(job, dst, src, stream);
    }
    return !job->dst->padding_size || mo_boxes_pad(job)
               ? MO_OK
               : mo_memory_write_pattern(dst, NULL, stream);
}

/* The job reads no element that it writes, but 4-bit elements may share bytes. */
static mo_status_t run_interleaved(const mo_job_t *job, mo_memory_t *dst, const mo_memory_t *src,
                                   mo_stream_t *stream) {
    /* One thread must not read a byte while another stores its other half. */
    if (mo_dtype_is_packed(job->conversion.dst) && mo_device_is_host(dst->binding.place.device)) {
        MO_TRY(mo_stream_join(stream, &mo_cpu_device));
        stream = NULL;
    }
    return run_apart(job, dst, src, stream);
}

/* This is a function of its own, so that its texts are not on the stack of every reorder. */
static MO_COLD mo_status_t refuse_sharing(const mo_job_t *job) {
    return MO_INVALID("source %s and destination %s may share bytes", MO_TEXT_OF(job->src),
                      MO_TEXT_OF(job->dst));
}

mo_status_t mo_job_run(const mo_job_t *job, mo_memory_t *dst, const mo_memory_t *src,
                       mo_stream_t *stream) {
    MO_TRY(mo_memory_require_buffer(src));
    MO_TRY(mo_memory_require_writable(dst));
    const mo_place_t *to = &dst->binding.place, *from = &src->binding.place;
    if (!mo_may_share(dst, src, MO_SHARING_BYTES))
        return run_apart(job, dst, src, stream);
    if (mo_dtype_is_packed(job->conversion.dst) && !mo_may_share(dst, src, MO_SHARING_BITS))
        return run_interleaved(job, dst, src, stream);
    if (to->handle != from->handle || to->offset != from->offset || !mo_job_is_identity(job))
        return refuse_sharing(job);
    return mo_memory_write_pattern(dst, NULL, stream);
}

mo_status_t mo_copy_tensor(mo_memory_t *dst, const mo_memory_t *src, mo_stream_t *stream) {
    mo_job_t job;
    MO_TRY(mo_job_init(&job, dst->desc, src->desc, NULL));
    MO_TRY(mo_job_run(&job, dst, src, stream));
    mo_memory_set_trusted(dst, false);
    return MO_OK;
}

bool mo_are_one_tensor(const mo_memory_t *a, const mo_memory_t *b) {
    const mo_place_t *x = &a->binding.place, *y = &b->binding.place;
    return x->handle == y->handle && x->offset == y->offset && mo_places_share_space(x, y) &&
           (a->desc == b->desc || mo_desc_equal(a->desc, b->desc));
}

/* Both regions are of one tensor. */
static bool regions_meet(const mo_region_copy_t *copy) {
    for (int d = 0; d < copy->dst->desc->shape.rank; d++)
        if (mo_abs(mo_start_of(copy, MO_DST, d) - mo_start_of(copy, MO_SRC, d)) >= copy->dims[d])
            return false;
    return true;
}

/* The temporary has the source's type and order, and those of its blocks that the region fills. */
static MO_NOINLINE mo_status_t create_temporary(mo_memory_t **out, const mo_memory_t *src,
                                                const int64_t *dims) {
    const mo_shape_t *like = &src->desc->shape;
    mo_shape_t shape;
    MO_TRY(mo_shape_init(&shape, like->dtype, like->rank, dims));
    memcpy(shape.order, like->order, (size_t)like->rank * sizeof like->order[0]);
    for (int b = 0; b < like->block_count; b++)
        if (dims[like->blocks[b].dim] >= src->desc->block[like->blocks[b].dim])
            shape.blocks[shape.block_count++] = like->blocks[b];
    mo_desc_t *desc = NULL;
    MO_TRY(mo_desc_from_shape(&desc, &shape));
    const mo_status_t status = mo_memory_create_for(out, desc, src->binding.place.device, 0, NULL);
    mo_desc_release(desc);
    return status;
}

static mo_status_t copy_by_way_of_a_temporary(const mo_region_copy_t *copy) {
    mo_memory_t *between = NULL;
    MO_TRY(create_temporary(&between, copy->src, copy->dims));
    mo_region_copy_t back = *copy;
    back.src = between;
    back.starts[MO_SRC] = NULL;
    mo_status_t status =
        mo_copy_region(between, NULL, copy->src, copy->starts[MO_SRC], copy->dims, copy->stream);
    if (status == MO_OK)
        status = mo_run_region(&back, NULL);
    mo_memory_release(between);
    return status;
}

/* On the host, the slab waits in a worker's buffer. */
static MO_NOINLINE mo_status_t shift_slab(const mo_region_copy_t *copy,
                                          const mo_workers_t *workers) {
    if (!workers)
        return copy_by_way_of_a_temporary(copy);
    const mo_worker_t worker = mo_worker(workers, 0);
    const mo_desc_t *like = copy->dst->desc;
    mo_desc_t desc;
    const mo_part_t between =
        mo_part_in_buffer(&desc, worker.values, like->shape.dtype, like, copy->dims);
    MO_TRY(
        mo_copy_part(&worker, between, mo_part_of(copy->src, copy->starts[MO_SRC]), copy->dims, 0));
    return mo_copy_part(&worker, mo_part_of(copy->dst, copy->starts[MO_DST]), between, copy->dims,
                        0);
}

/* Moves a region within one tensor, a slab at a time. On each dim the slabs go in order from the
 * end that the region moves towards, so none is overwritten before it has been read. */
static MO_NOINLINE mo_status_t shift(const mo_region_copy_t *copy) {
    enum { DEVICE_SLAB_BYTES = 16 << 20 };
    const mo_desc_t *desc = copy->dst->desc;
    const bool on_host = mo_device_is_host(copy->dst->binding.place.device);
    const int64_t bytes = on_host ? MO_SLAB_ELEMENTS * (int64_t)sizeof(float) : DEVICE_SLAB_BYTES;
    mo_slab_t slab = {.start = {0}};
    memcpy(slab.dims, copy->dims, (size_t)desc->shape.rank * sizeof slab.dims[0]);
    mo_grid_t grid;
    mo_grid_init(&grid, &slab,
                 &(mo_grid_limits_t){{desc, desc},
                                     .most_elements = mo_element_of(desc->shape.dtype, bytes)});
    mo_workers_t workers;
    if (on_host)
        MO_TRY(mo_workers_take(&workers, 0, true, copy->stream));
    mo_status_t status = MO_OK;
    for (int64_t i = 0; i < grid.count && status == MO_OK; i++) {
        int64_t starts[2][MO_MAX_RANK];
        mo_grid_slab(&grid, i, &slab);
        for (int d = 0; d < desc->shape.rank; d++) {
            const int64_t to = mo_start_of(copy, MO_DST, d), from = mo_start_of(copy, MO_SRC, d),
                          within = to > from ? copy->dims[d] - slab.start[d] - slab.dims[d]
                                             : slab.start[d];
            starts[MO_DST][d] = to + within;
            starts[MO_SRC][d] = from + within;
        }
        status = shift_slab(&(mo_region_copy_t){copy->dst,
                                                copy->src,
                                                {starts[MO_DST], starts[MO_SRC]},
                                                slab.dims,
                                                0,
                                                .stream = copy->stream},
                            on_host ? &workers : NULL);
    }
    if (on_host)
        mo_workers_return(&workers);
    return status;
}

mo_status_t mo_run_region(const mo_region_copy_t *copy, const mo_kept_plans_t *kept) {
    mo_memory_t *dst = copy->dst;
    const mo_memory_t *src = copy->src;
    MO_TRY(mo_memory_require_buffer(src));
    MO_TRY(mo_memory_require_writable(dst));
    mo_job_t job;
    mo_region_t region;
    MO_TRY(mo_job_init_region(&job, &region, (const mo_desc_t *[]){dst->desc, src->desc},
                              copy->starts, copy->dims, copy->flags));
    if (region.element_count == 0)
        return MO_OK;
    job.kept = kept;
    if (mo_are_one_tensor(dst, src))
        return regions_meet(copy) ? shift(copy) : run_interleaved(&job, dst, src, copy->stream);
    return mo_may_share(dst, src, MO_SHARING_BYTES) ? copy_by_way_of_a_temporary(copy)
                                                    : run_apart(&job, dst, src, copy->stream);
}

mo_status_t mo_run_planned_region(const mo_job_t *planned, const mo_region_copy_t *copy) {
    const mo_memory_t *dst = copy->dst, *src = copy->src;
    const mo_plan_t plan = planned->kept->plans[0];
    const ptrdiff_t to = planned->region->element_count
                             ? mo_region_relocate(planned->dst, dst->desc, copy->starts[MO_DST],
                                                  copy->dims)
                             : -1,
                    from = to >= 0 ? mo_region_relocate(planned->src, src->desc,
                                                        copy->starts[MO_SRC], copy->dims)
                                   : -1;
    /* The commonest call needs no job of its own, and making one would double its time. */
    if (from >= 0 && plan.size &&
        (!copy->stream || mo_stream_stays_out(copy->stream, mo_job_larger_bytes(planned))) &&
        src->binding.storage && dst->binding.storage && !dst->binding.read_only &&
        (dst == src ? mo_device_is_host(dst->binding.place.device) && !regions_meet(copy)
                    : mo_lie_apart_on_host(dst, src))) {
        mo_run_plan_on_host(plan, &planned->conversion, (uint8_t *)dst->binding.place.handle + to,
                            (uint8_t *)src->binding.place.handle + from, NULL);
        return MO_OK;
    }
    return mo_run_region(copy, from >= 0 ? planned->kept : NULL);
}
