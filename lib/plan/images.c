/* Planning a small job on nibbles by way of images, as plan.h describes them. */
#include "kernels/chain.h"
#include "plan/plan.h"

static bool has_odd_dim_or_padding(const mo_desc_t *desc) {
    bool has_odd_dim = false;
    for (int d = 0; d < desc->shape.rank; d++)
        has_odd_dim |= desc->shape.dims[d] > 1 && desc->shape.dims[d] % 2;
    return has_odd_dim || desc->padding_size;
}

static bool have_one_plain_layout(const mo_shape_t *a, const mo_shape_t *b) {
    return !a->block_count && !b->block_count && !mo_shape_has_halo(a) && !mo_shape_has_halo(b) &&
           memcmp(a->strides, b->strides, (size_t)a->rank * sizeof a->strides[0]) == 0;
}

static bool fits_image(const mo_desc_t *desc) {
    return !mo_dtype_is_packed(desc->shape.dtype) || (desc->dense && desc->span <= MO_IMAGE_BYTES);
}

bool mo_job_wants_images(const mo_job_t *job) {
    const mo_conversion_t *conversion = &job->conversion;
    if ((!mo_dtype_is_packed(conversion->dst) && !mo_dtype_is_packed(conversion->src)) ||
        job->region || !job->dst->element_count)
        return false;
    /* No type of one byte can stand between another type and f4_e2m1 without rounding twice. */
    const bool rounds_once = !mo_dtype_is_packed(conversion->dst) ||
                             mo_dtype_is_integral(conversion->dst) ||
                             mo_unpacking_converts(conversion);
    return rounds_once && fits_image(job->dst) && fits_image(job->src) &&
           (has_odd_dim_or_padding(job->dst) || has_odd_dim_or_padding(job->src)) &&
           !have_one_plain_layout(&job->dst->shape, &job->src->shape);
}

/* Adds the pass between all of a tensor and its image. The pass writes the image if `operand` is
 * the source. */
static MO_NOINLINE mo_status_t plan_packing_or_unpacking(mo_plan_draft_t *draft, mo_job_t *job,
                                                         int operand, mo_conversion_t conversion) {
    mo_nest_t run = {.count = 1,
                     .loops = {{(operand == MO_DST ? job->dst : job->src)->span, {1, 1, 0}}}};
    job->conversion = conversion;
    draft->arrays[operand] = MO_IN_TENSOR;
    draft->arrays[!operand] = operand == MO_DST ? MO_IN_DST_IMAGE : MO_IN_SRC_IMAGE;
    return mo_plan_passes(draft, job, &run);
}

mo_status_t mo_plan_by_images(mo_plan_draft_t *draft, const mo_job_t *job) {
    const mo_conversion_t *whole = &job->conversion;
    const bool unpacks = mo_dtype_is_packed(whole->src), packs = mo_dtype_is_packed(whole->dst);
    mo_conversion_t first = {.dst = mo_holder_of_nibbles(whole->src), whole->src}, middle = *whole,
                    last = {.dst = whole->dst, MO_S8};
    middle.src = unpacks ? first.dst : whole->src;
    middle.dst = packs ? last.src : whole->dst;
    if (mo_unpacking_converts(whole)) {
        first = *whole;
        first.unpacked = last.only_packs = packs;
        middle.dst = middle.src = last.src = MO_U8;
    }
    mo_job_t stage = *job;
    if (unpacks)
        MO_TRY(plan_packing_or_unpacking(draft, &stage, MO_SRC, first));
    stage.conversion = middle;
    draft->arrays[MO_DST] = packs ? MO_IN_DST_IMAGE : MO_IN_TENSOR;
    draft->arrays[MO_SRC] = unpacks ? MO_IN_SRC_IMAGE : MO_IN_TENSOR;
    MO_TRY(mo_plan_boxes(draft, &stage));
    return packs ? plan_packing_or_unpacking(draft, &stage, MO_DST, last) : MO_OK;
}
