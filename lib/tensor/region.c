#include "tensor/region.h"

#include "base/checked.h"
#include "memory/owned.h"
#include "run/overlap.h"

/* For two objects that may share bytes. */
static bool regions_may_meet(const mo_memory_t *dst, const mo_memory_t *src,
                             const int64_t *const starts[2], const int64_t *dims) {
    const mo_place_t *to = &dst->binding.place, *from = &src->binding.place;
    if (to->handle != from->handle || to->offset != from->offset ||
        !mo_desc_equal(dst->desc, src->desc))
        return true;
    for (int d = 0; d < dst->desc->shape.rank; d++)
        if (mo_abs((starts[MO_DST] ? starts[MO_DST][d] : 0) -
                   (starts[MO_SRC] ? starts[MO_SRC][d] : 0)) >= dims[d])
            return false;
    return true;
}

/* In the source's type and order, with those of its blocks that the region fills. */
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

static MO_NOINLINE bool has_key(const mo_job_t *job, const mo_job_key_t *key) {
    mo_job_key_t own;
    mo_job_key(job, &own);
    return mo_job_keys_equal(&own, key);
}

mo_status_t mo_run_region(mo_memory_t *dst, const mo_memory_t *src, const int64_t *const starts[2],
                          const int64_t *dims, const mo_job_key_t *key, mo_passes_t ready,
                          mo_stream_t *stream) {
    MO_TRY(mo_memory_require_buffer(src));
    MO_TRY(mo_memory_require_writable(dst));
    mo_job_t job;
    mo_window_t window;
    MO_TRY(mo_job_init_region(&job, &window, (const mo_desc_t *[]){dst->desc, src->desc}, starts,
                              dims));
    if (window.element_count == 0)
        return MO_OK;
    if (!key || !has_key(&job, key))
        ready = (mo_passes_t){0};
    if (!mo_may_share(dst, src, MO_SHARING_BYTES))
        return mo_job_run_apart(&job, ready, dst, src, stream);
    return regions_may_meet(dst, src, starts, dims)
               ? copy_by_way_of_a_temporary(dst, src, starts, dims, stream)
               : mo_job_run_interleaved(&job, ready, dst, src, stream);
}

mo_status_t mo_reorder_region(mo_memory_t *dst, const int64_t *dst_start, const mo_memory_t *src,
                              const int64_t *src_start, const int64_t *dims, mo_stream_t *stream) {
    MO_USE(dst, MO_TOUCHES, stream);
    MO_USE(src, MO_READS_PART, stream);
    return mo_copy_region(dst, dst_start, src, src_start, dims, stream);
}
