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

/* The job reads no byte that it writes. */
static mo_status_t run_apart(const mo_job_t *job, mo_memory_t *dst, const mo_memory_t *src,
                             mo_stream_t *stream) {
    if (mo_device_is_host(dst->binding.place.device) &&
        mo_device_is_host(src->binding.place.device))
        MO_TRY(run_on_host(job, dst, src, stream));
    else if (mo_job_has_block_type(job))
        MO_TRY(mo_run_block_types(job, dst->binding.place, src->binding.place, stream));
    else
        return run_on_devices(job, dst, src, stream);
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

static bool are_one_tensor(const mo_memory_t *a, const mo_memory_t *b) {
    const mo_place_t *x = &a->binding.place, *y = &b->binding.place;
    return x->handle == y->handle && x->offset == y->offset && mo_places_share_space(x, y) &&
           (a->desc == b->desc || mo_desc_equal(a->desc, b->desc));
}

/* Both regions are of one tensor. */
static bool regions_meet(const mo_memory_t *dst, const int64_t *const starts[2],
                         const int64_t *dims) {
    for (int d = 0; d < dst->desc->shape.rank; d++)
        if (mo_abs((starts[MO_DST] ? starts[MO_DST][d] : 0) -
                   (starts[MO_SRC] ? starts[MO_SRC][d] : 0)) >= dims[d])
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

static mo_status_t copy_by_way_of_a_temporary(mo_memory_t *dst, const mo_memory_t *src,
                                              const int64_t *const starts[2], const int64_t *dims,
                                              mo_stream_t *stream) {
    mo_memory_t *between = NULL;
    MO_TRY(create_temporary(&between, src, dims));
    mo_status_t status = mo_copy_region(between, NULL, src, starts[MO_SRC], dims, stream);
    if (status == MO_OK)
        status = mo_copy_region(dst, starts[MO_DST], between, NULL, dims, stream);
    mo_memory_release(between);
    return status;
}

mo_status_t mo_run_region(mo_memory_t *dst, const mo_memory_t *src, const int64_t *const starts[2],
                          const int64_t *dims, const mo_kept_plans_t *kept, mo_stream_t *stream) {
    MO_TRY(mo_memory_require_buffer(src));
    MO_TRY(mo_memory_require_writable(dst));
    mo_job_t job;
    mo_region_t region;
    MO_TRY(mo_job_init_region(&job, &region, (const mo_desc_t *[]){dst->desc, src->desc}, starts,
                              dims));
    if (region.element_count == 0)
        return MO_OK;
    job.kept = kept;
    const bool is_within_one = are_one_tensor(dst, src);
    if (is_within_one ? regions_meet(dst, starts, dims) : mo_may_share(dst, src, MO_SHARING_BYTES))
        return copy_by_way_of_a_temporary(dst, src, starts, dims, stream);
    return (is_within_one ? run_interleaved : run_apart)(&job, dst, src, stream);
}

mo_status_t mo_run_planned_region(const mo_job_t *planned, mo_memory_t *dst, const mo_memory_t *src,
                                  const int64_t *const starts[2], mo_stream_t *stream) {
    const int64_t *dims = planned->region->dims;
    const mo_plan_t plan = planned->kept->plans[0];
    ptrdiff_t to = -1, from = -1;
    const bool serves =
        planned->region->element_count &&
        (to = mo_region_relocate(planned->dst, dst->desc, starts[MO_DST], dims)) >= 0 &&
        (from = mo_region_relocate(planned->src, src->desc, starts[MO_SRC], dims)) >= 0;
    /* The commonest call needs no job of its own, and making one would double its time. */
    if (serves && plan.size &&
        (!stream || mo_stream_stays_out(stream, mo_job_larger_bytes(planned))) &&
        src->binding.storage && dst->binding.storage && !dst->binding.read_only &&
        (dst == src
             ? mo_device_is_host(dst->binding.place.device) && !regions_meet(dst, starts, dims)
             : mo_lie_apart_on_host(dst, src))) {
        mo_run_plan_on_host(plan, &planned->conversion, (uint8_t *)dst->binding.place.handle + to,
                            (uint8_t *)src->binding.place.handle + from, NULL);
        return MO_OK;
    }
    return mo_run_region(dst, src, starts, dims, serves ? planned->kept : NULL, stream);
}
