/* Planning a job for a device's kernel. */
#include "launch/batch.h"
#include "layout/fills.h"
#include "plan/plan.h"

typedef struct {
    const mo_job_t *job;
    mo_drawing_t drawing;
    mo_dtype_t blocks; /* a copy of this block type moves its bytes; otherwise 0 */
    bool writes_zeros; /* the boxes' zeros are kept, and are all of the padding */
} launching_t;

/* The kernel knows only real types. The two parts of a complex number are one more loop, and a real
 * number that becomes complex has a zero after it. */
static void split_complex(mo_nest_t *box, const mo_conversion_t *conversion) {
    const bool from_real = !mo_dtype_is_complex(conversion->src);
    for (int k = MO_DST; k <= (from_real ? MO_DST : MO_SRC); k++) {
        box->at[k] *= 2;
        for (int i = 0; i < box->count; i++)
            box->loops[i].stride[k] *= 2;
    }
    mo_nest_push_inner(box,
                       from_real ? (mo_nest_loop_t){1, {1, 0, 0}} : (mo_nest_loop_t){2, {1, 1, 0}});
    box->zeros = from_real;
    mo_nest_simplify(box);
}

/* Turns a box of whole blocks into one of their bytes. */
static void open_blocks(mo_nest_t *box, mo_dtype_t dtype) {
    for (int k = MO_DST; k <= MO_SRC; k++) {
        box->at[k] = mo_byte_of(dtype, box->at[k]);
        for (int i = 1; i < box->count; i++)
            box->loops[i].stride[k] = mo_byte_of(dtype, box->loops[i].stride[k]);
    }
    box->loops[0].count = mo_byte_of(dtype, box->loops[0].count);
}

static void prepare_box(const launching_t *launching, mo_nest_t *box) {
    if (box->zeros && !launching->writes_zeros) {
        box->zeros = 0;
        mo_nest_simplify(box);
    }
    if (mo_dtype_is_complex(launching->job->conversion.dst) && launching->drawing.op == MO_OP_MOVE)
        split_complex(box, &launching->job->conversion);
    if (launching->blocks)
        open_blocks(box, launching->blocks);
}

static mo_status_t draw_box(mo_nest_t *box, void *context) {
    const launching_t *launching = context;
    prepare_box(launching, box);
    return mo_draw_nest(&launching->drawing, box);
}

/* Bits are copied as unsigned integers, so that types of one width share their kernels. */
mo_dtype_t mo_type_for_kernel(const mo_job_t *job, int operand) {
    static const mo_dtype_t words[] = {MO_U4, MO_U8, MO_U16, MO_U32, MO_U64};
    const mo_dtype_t own = operand == MO_DST ? job->conversion.dst : job->conversion.src;
    if (mo_dtype_is_block(own))
        return mo_job_copies_bits(job) ? MO_U8 : own;
    for (size_t i = 0; i < MO_COUNT(words) && mo_job_copies_bits(job); i++)
        if (mo_traits[words[i]].bits == mo_traits[mo_traits[own].scalar].bits)
            return words[i];
    return mo_traits[own].scalar;
}

static mo_status_t count_groups(mo_nest_t *box, void *total) {
    int64_t groups = 1;
    for (int i = 0; i < box->count; i++)
        groups *= box->loops[i].stride[MO_SCALE] ? box->loops[i].count : 1;
    *(int64_t *)total += groups;
    return MO_OK;
}

/* If the boxes have more groups between them than the job has, then some group lies in two. */
static bool boxes_cut_groups(const mo_job_t *job) {
    int64_t in_boxes = 0, in_job = 1;
    (void)mo_job_visit_boxes(job, count_groups, &in_boxes);
    for (int d = 0; d < job->dst->shape.rank; d++)
        if (job->groups.stride[d])
            in_job *= mo_ceil_div(job->region ? job->region->dims[d] : job->dst->shape.dims[d],
                                  job->groups.size[d]);
    return in_boxes != in_job;
}

mo_status_t mo_draw_job(const mo_job_t *job, mo_target_t target, const mo_row_loop_t *rows,
                        mo_drawn_visitor_t visit, void *context) {
    enum { LEAST_FITTED_SHARE = 64 }; /* A smaller part of the job is not worth compiling for. */
    const int64_t elements = mo_job_elements(job) * (rows ? rows->loop.count : 1);
    launching_t launching = {
        job,
        {visit,
         context,
         target.op,
         {target.op == MO_OP_MEASURE ? MO_F32 : mo_type_for_kernel(job, MO_DST),
          mo_type_for_kernel(job, MO_SRC)},
         {target.misalignment[MO_DST], target.misalignment[MO_SRC]},
         target.is_general ? INT64_MAX : elements / LEAST_FITTED_SHARE,
         rows},
        .blocks = mo_job_copies_bits(job) && mo_job_has_block_type(job) ? job->conversion.dst
                                                                        : (mo_dtype_t)0};
    if (target.op == MO_OP_QUANTIZE && boxes_cut_groups(job))
        return MO_FAIL(MO_UNSUPPORTED, "the layouts cut a group");
    /* A loop with zeros cannot be cut where it reaches too far, and a complex type uses the zeros
     * for its imaginary parts. In those cases the padding is drawn as fills instead. */
    launching.writes_zeros = mo_boxes_pad(job) && !mo_dtype_is_complex(job->conversion.dst) &&
                             job->src->span < MO_MAX_REACH / MO_MAX_ZEROS;
    MO_TRY(mo_job_visit_boxes(job, draw_box, &launching));
    return job->region || launching.writes_zeros
               ? MO_OK
               : mo_visit_padding(job->dst, mo_draw_fill, &launching.drawing);
}
