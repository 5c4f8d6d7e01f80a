#include "run/run.h"

#include "layout/fills.h"
#include "launch/batch.h"
#include "nest/nest.h"
#include "plan/job.h"

typedef struct {
    const mo_job_t *job;
    int kind;
    mo_dtype_t types[2];    /* by operand, as the kernel sees them */
    int64_t joined;         /* elements that a copy of bits moves as one */
    bool writes_zeros;      /* those of the boxes */
    uintptr_t addresses[2]; /* for their alignment */
    mo_drawing_t drawing;
    mo_status_t status;
} launching_t;

/* A complex number is one more loop, and a real one has a zero after it. */
static void split_complex(mo_nest_t *box, const mo_conversion_t *conversion) {
    const bool from_real = !mo_dtype_is_complex(conversion->src);
    for (int k = MO_DST; k <= (from_real ? MO_DST : MO_SRC); k++) {
        box->at[k] *= 2;
        for (int i = 0; i < box->count; i++)
            box->loops[i].stride[k] *= 2;
    }
    memmove(box->loops + 1, box->loops, (size_t)box->count++ * sizeof box->loops[0]);
    box->loops[0] = from_real ? (mo_nest_loop_t){1, {1, 0, 0}} : (mo_nest_loop_t){2, {1, 1, 0}};
    box->zeros = from_real;
    mo_nest_simplify(box);
}

static void prepare_box(const launching_t *launching, mo_nest_t *box) {
    if (box->zeros && !launching->writes_zeros) {
        box->zeros = 0;
        mo_nest_simplify(box);
    }
    if (mo_dtype_is_complex(launching->job->conversion.dst) && launching->kind == MO_OP_MOVE)
        split_complex(box, &launching->job->conversion);
}

static mo_status_t limit_joining(mo_nest_t *box, void *context) {
    launching_t *launching = context;
    prepare_box(launching, box);
    int64_t steps = launching->joined | box->at[MO_DST] | box->at[MO_SRC] | box->zeros;
    steps |= box->count && box->loops[0].stride[MO_DST] == 1 && box->loops[0].stride[MO_SRC] == 1
                 ? box->loops[0].count
                 : 1;
    for (int i = 1; i < box->count; i++)
        steps |= box->loops[i].stride[MO_DST] | box->loops[i].stride[MO_SRC];
    launching->joined = steps & -steps;
    return launching->joined > 1 ? MO_OK : MO_UNSUPPORTED;
}

/* Bits are copied in the widest unsigned type that all boxes allow. */
static void choose_words(launching_t *launching) {
    static const mo_dtype_t words[] = {MO_U4, MO_U8, MO_U16, MO_U32, MO_U64};
    const int bits = mo_traits[launching->types[MO_DST]].bits;
    const uintptr_t addresses =
        launching->addresses[MO_DST] | launching->addresses[MO_SRC] | sizeof(uint64_t);
    launching->joined = (int64_t)(addresses & -addresses) * 8 / bits;
    if (launching->joined > 1)
        mo_job_visit_boxes(launching->job, limit_joining, launching);
    for (size_t i = 0; i < MO_COUNT(words); i++)
        if (mo_traits[words[i]].bits == bits * launching->joined)
            launching->types[MO_DST] = launching->types[MO_SRC] = words[i];
}

static mo_status_t add_box(mo_nest_t *box, void *context) {
    launching_t *launching = context;
    prepare_box(launching, box);
    if (launching->joined > 1)
        mo_nest_join_elements(box, launching->joined);
    return launching->status = mo_draw_nest(&launching->drawing, box);
}

static mo_status_t add_job(mo_batch_t *batch, const void *context) {
    launching_t launching = *(const launching_t *)context;
    const mo_job_t *job = launching.job;
    launching.drawing.context = batch;
    if (mo_job_visit_boxes(job, add_box, &launching) != MO_OK || job->window ||
        launching.writes_zeros)
        return launching.status;
    return mo_visit_padding(job->dst, mo_draw_fill, &launching.drawing);
}

static unsigned direction_of(const mo_job_t *job) {
    return mo_job_copies_bits(job)                          ? MO_COPIES_BITS
           : job->conversion.scaling == MO_SCALING_QUANTIZE ? MO_QUANTIZES
           : job->conversion.scaling                        ? MO_DEQUANTIZES
                                                            : 0;
}

static void describe_scaling(mo_launch_header_t *task, const mo_conversion_t *conversion,
                             const mo_scale_table_t *factors) {
    task->flags |=
        (conversion->saturate ? MO_SATURATES : 0) | (conversion->adds_zero ? MO_ADDS_ZERO : 0);
    if (factors) {
        task->group_count = factors->count;
        task->flags |= factors->has_zero_points ? MO_HAS_ZERO_POINTS : 0;
    } else if (conversion->scales) {
        memcpy(&task->scale, conversion->scales, sizeof task->scale);
        task->zero_point = conversion->zero_points ? *conversion->zero_points : 0;
    }
}

static mo_status_t start(mo_batch_t *batch, launching_t *launching, const mo_place_t places[2],
                         const mo_scale_table_t *factors, void *queue) {
    const mo_job_t *job = launching->job;
    const bool measures = launching->kind == MO_OP_MEASURE;
    for (int k = 0; k < 2; k++) {
        launching->types[k] =
            mo_traits[k == MO_DST ? job->conversion.dst : job->conversion.src].scalar;
        launching->addresses[k] = mo_place_address(&places[k]);
        if (launching->addresses[k] & mo_alignment_mask(launching->types[k]))
            return MO_FAIL(MO_UNSUPPORTED, "a kernel cannot take misaligned elements");
    }
    /* Zeros cannot be split off a loop that reaches far, nor be written twice in one launch. */
    launching->writes_zeros = mo_boxes_pad(job) && !mo_dtype_is_complex(job->conversion.dst) &&
                              job->src->span < MO_MAX_REACH / MO_MAX_ZEROS;
    launching->joined = 1;
    if (measures)
        launching->types[MO_DST] = MO_F32;
    else if (mo_job_copies_bits(job))
        choose_words(launching);
    const unsigned direction = measures ? 0 : direction_of(job);
    const mo_variant_t wanted = {(uint8_t)launching->types[MO_DST],
                                 (uint8_t)launching->types[MO_SRC], (uint8_t)direction, measures};
    mo_variant_t variant = mo_choose_variant(wanted, job->window ? job->window->element_count
                                                                 : job->dst->element_count);
    if (mo_batch_start(batch, places[MO_SRC].device, queue, variant) != MO_OK)
        MO_TRY(mo_batch_start(batch, places[MO_SRC].device, queue, variant = (mo_variant_t){0}));
    launching->drawing = (mo_drawing_t){mo_batch_add,
                                        batch,
                                        launching->kind,
                                        wanted,
                                        variant,
                                        factors,
                                        launching->addresses[MO_DST]};
    for (int k = measures ? MO_SRC : MO_DST; k <= MO_SRC && places[k].handle; k++)
        mo_batch_set_buffer(batch, k, places[k].handle, places[k].offset);
    mo_batch_set_buffer(batch, MO_SCALE, factors ? factors->buffer : NULL, 0);
    mo_launch_header_t *task = &batch->arguments.header;
    task->dst = mo_traits[wanted.dst];
    task->src = mo_traits[wanted.src];
    task->flags = direction;
    describe_scaling(task, &job->conversion, factors);
    return MO_OK;
}

mo_status_t mo_launch_job(const mo_job_t *job, const mo_place_t places[2],
                          const mo_scale_table_t *factors, void *queue) {
    mo_batch_t batch;
    launching_t launching = {job, .kind = MO_OP_MOVE};
    MO_TRY(start(&batch, &launching, places, factors, queue));
    return mo_batch_run(&batch, add_job, &launching);
}

mo_status_t mo_launch_measuring(const mo_job_t *job, mo_place_t src,
                                const mo_scale_table_t *factors, mo_rule_t rule, void *queue) {
    mo_batch_t batch;
    launching_t launching = {job, .kind = MO_OP_MEASURE};
    MO_TRY(start(&batch, &launching, (mo_place_t[]){src, src}, factors, queue));
    batch.arguments.header.rule = rule;
    batch.arguments.header.flags = 0;
    return mo_batch_run(&batch, add_job, &launching);
}

mo_status_t mo_count_launches(const mo_job_t *job, mo_device_t *device, long *launches) {
    const mo_place_t anywhere = {device, NULL, 0};
    mo_batch_t batch;
    launching_t launching = {job, .kind = MO_OP_MOVE};
    MO_TRY(start(&batch, &launching, (mo_place_t[]){anywhere, anywhere},
                 job->scale_count > 1 ? &(mo_scale_table_t){.count = 1} : NULL, NULL));
    batch.kernel = NULL;
    MO_TRY(mo_batch_run(&batch, add_job, &launching));
    *launches = batch.launches;
    return MO_OK;
}
